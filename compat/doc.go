// Package compat tests Stele beside the servers it replaces and with their real clients.
//
// The tests are behind the build tag "compat", since they start other programs, which they
// look for on PATH. A program that is missing fails its test. README.md says what to install.
package compat
