package wpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestNetworkConstants(t *testing.T) {
	t.Parallel()
	const address = `define('DOMAIN_CURRENT_SITE', $_SERVER['HTTP_HOST']); define('PATH_CURRENT_SITE', '/');`
	for code, want := range map[string]string{
		`define('WP_ALLOW_MULTISITE', true);`:                                                "false 0 0",
		`define('MULTISITE', true);`:                                                         "true 0 0",
		`define('MULTISITE', 'false');`:                                                      "true 0 0",
		`define('MULTISITE', 0); define('SUBDOMAIN_INSTALL', true);`:                         "false 0 0",
		`define('SUBDOMAIN_INSTALL', false);`:                                                "true 0 0",
		`define('VHOST', 'no');`:                                                             "true 0 0",
		`define('SUNRISE', 'on');`:                                                           "true 0 0",
		`define('BLOG_ID_CURRENT_SITE', 2);`:                                                 "false 0 0",
		address + `define('BLOG_ID_CURRENT_SITE', '2');`:                                     "false 1 2",
		address + `define('BLOGID_CURRENT_SITE', 3);`:                                        "false 1 3",
		`const SITE_ID_CURRENT_SITE = 4;`:                                                    "false 4 0",
		`const SITE_ID_CURRENT_SITE = 4, BLOGID_CURRENT_SITE = 3, BLOG_ID_CURRENT_SITE = 2;`: "false 4 2",
		`if ($_SERVER['HTTP_HOST'] == 'a') define('MULTISITE', true);`:                       "pass --multisite",
		address + `define('BLOG_ID_CURRENT_SITE', $_GET['site']);`:                           "pass --main-site",
	} {
		c := read(t, filepath.Join(site(t, "", strs{"wp-config.php": "<?php " + code}), "wp-config.php"), nil)
		multisite, multisiteErr := c.Multisite()
		network, main, networkErr := c.CurrentNetwork()
		got := fmt.Sprint(multisite, network, main)
		if err := errors.Join(multisiteErr, networkErr); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}
