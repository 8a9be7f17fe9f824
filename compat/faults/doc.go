// Package faults breaks a real Vitess cluster, and the Stele nodes on it, under load. Its test has
// the build tag "vitess", starts everything that it uses, and takes about 6 GiB and five minutes.
package faults
