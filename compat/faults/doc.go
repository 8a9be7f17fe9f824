// Package faults tests Stele on Vitess clusters that it starts itself. Its tests have the build tag
// "vitess". One breaks a whole cluster and the nodes on it under load, and takes about 6 GiB and
// five minutes. The others are quick.
package faults
