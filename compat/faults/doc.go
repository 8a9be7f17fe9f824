// Package faults tests Stele on Vitess clusters that it starts itself. One test logs in with TLS and
// a password, and one breaks the cluster and the nodes on it under load. They have the build tag
// "vitess", and take about 6 GiB and ten minutes.
package faults
