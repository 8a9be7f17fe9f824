// Package compat tests Stele beside the servers it replaces and with their real clients.
//
// The tests are behind the build tag "compat", since they start other programs, which they
// look for on PATH. A program that is missing fails its test:
//
//	go test -tags compat ./compat
//	go test -tags compat ./compat -run Differential -v -rounds 2000 -seed 7
package compat
