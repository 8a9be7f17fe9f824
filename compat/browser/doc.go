// Package browser tests the console in headless Chromium. Its tests need the build tags compat and gms_pure_go.
package browser
