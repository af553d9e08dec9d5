package wpconfig

// Multisite reports what WordPress's is_multisite() would.
func (c *Config) Multisite() (bool, error) {
	const fix = "pass --multisite or --multisite=false"
	if b := c.state.constant("MULTISITE"); b != nil {
		_, err := c.text("MULTISITE", b, fix)
		return err == nil && truthy(b.value), err
	}
	for _, name := range []string{"SUBDOMAIN_INSTALL", "VHOST", "SUNRISE"} {
		if b := c.state.constant(name); b != nil {
			// Any value counts, but an unknown one may stand for no definition.
			_, err := c.text(name, b, fix)
			return err == nil, err
		}
	}
	return false, nil
}

// CurrentNetwork returns the ids of the network that the file names, and of its
// main site. Each is 0 if WordPress would look for it in the database.
func (c *Config) CurrentNetwork() (network, mainSite int64, err error) {
	network, err = c.id("SITE_ID_CURRENT_SITE")
	if err != nil {
		return 0, 0, err
	}
	if network == 0 {
		if c.state.constant("DOMAIN_CURRENT_SITE") == nil || c.state.constant("PATH_CURRENT_SITE") == nil {
			return 0, 0, nil
		}
		network = 1
	}
	mainSite, err = c.id("BLOG_ID_CURRENT_SITE", "BLOGID_CURRENT_SITE")
	return network, mainSite, err
}

// id returns the first of the constants that is defined, or 0.
func (c *Config) id(names ...string) (int64, error) {
	for _, name := range names {
		if b := c.state.constant(name); b != nil {
			text, err := c.text(name, b, "pass --main-site")
			return max(toInt(text), 0), err
		}
	}
	return 0, nil
}
