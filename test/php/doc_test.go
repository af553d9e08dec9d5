// Package php_test runs the PHPUnit suites beside it against the real binary:
// client/ through curl and again through WordPress's HTTP API, and wordpress/
// inside a site with the zipped plugin, MariaDB and Redis, before and after an import.
// Wakes, wp-admin and the tutorial are tested on whole sites under nginx and
// PHP-FPM, whose handler is in live/. The assistant is tested in Chromium on the site in
// assistant/, with a stand-in where WordPress has no AI Client. It also runs the manual's
// shell recipes and PHP. Package passes kills workers.
//
// The Go side starts the servers and names them in TEST_* variables. WordPress
// is Debian's, or the copy that RUNCTL_TEST_WORDPRESS names.
// TestLiveSite saves the manual's admin.png where RUNCTL_TEST_SCREENSHOT says.
package php_test
