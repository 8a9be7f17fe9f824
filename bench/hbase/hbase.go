// Package hbase runs HBase from a folder of jars, for benchmarks and tests. It needs JDK 17.
//   - One JVM holds ZooKeeper, the master, a region server and HBase's own gateways. All listen on
//     loopback only, with no web pages.
//   - One call is changed: Thrift's majorCompact returns when the work is done.
package hbase

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steledb/stele/bench/harness"
)

// JarsVariable names the environment variable that gives the folder of jars.
const JarsVariable = "HBASE_JARS"

//go:embed Standalone.java
var standalone []byte

// Tuning is the options of the JVM.
type Tuning string

// The tunings. Both have HBase's default durability, under which its log is written but not synced.
const (
	// Fast is for speed.
	Fast Tuning = "-Xms4g -Xmx4g -XX:+UseG1GC -XX:+PerfDisableSharedMem"
	// Reference is for tests, and starts quickly.
	Reference Tuning = "-Xmx1g -XX:+UseParallelGC -XX:TieredStopAtLevel=1"
)

// Loading families on demand is meant to change no result, but fails reverse scans and hides cells from SKIP.
var settings = strings.Fields(`
	hbase.hregion.scan.loadColumnFamiliesOnDemand=false
	hbase.zookeeper.quorum=127.0.0.1 hbase.zookeeper.property.clientPortAddress=127.0.0.1
	hbase.master.hostname=127.0.0.1 hbase.master.ipc.address=127.0.0.1 hbase.master.port=0 hbase.master.info.port=-1
	hbase.unsafe.regionserver.hostname=127.0.0.1 hbase.regionserver.ipc.address=127.0.0.1
	hbase.regionserver.port=0 hbase.regionserver.info.port=-1
	hbase.regionserver.thrift.ipaddress=127.0.0.1 hbase.thrift.info.port=-1 hbase.thrift.minWorkerThreads=128
	hbase.rest.host=127.0.0.1 hbase.rest.info.port=-1
	hbase.unsafe.stream.capability.enforce=false hbase.wal.provider=filesystem
	hbase.master.wait.on.regionservers.maxtostart=1`)

// Tests want their errors soon. A benchmark must outwait a stall, and a split would only hold up a single server.
var tuned = map[Tuning][]string{
	Fast:      {"hbase.regionserver.region.split.policy=org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy"},
	Reference: {"hbase.client.retries.number=8", "hbase.client.pause=10"},
}

const logging = `log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`

// internals are the parts of the JDK that HBase reaches into.
var internals = strings.Fields(`java.io java.lang java.lang.reflect java.nio java.util java.util.concurrent
	jdk.internal.misc jdk.internal.ref sun.nio.ch`)

// Program returns how to run HBase from the jars in a folder.
func Program(jars string, tuning Tuning) (harness.Program, error) { return WithREST(jars, tuning, 0) }

// WithREST is [Program] with the REST gateway too, unless its port is 0.
func WithREST(jars string, tuning Tuning, restPort int) (harness.Program, error) {
	if gateways, _ := filepath.Glob(filepath.Join(jars, "hbase-thrift-*.jar")); jars == "" || len(gateways) != 1 {
		return harness.Program{}, fmt.Errorf("%s=%s is not a folder of HBase's jars: "+
			"`mvn -f bench/hbase dependency:copy-dependencies -DoutputDirectory=DIR` makes one", JarsVariable, jars)
	}
	// Hadoop brings an older servlet API, on which the REST gateway does not start.
	servlets, _ := filepath.Glob(filepath.Join(jars, "javax.servlet-api-*.jar"))
	classes := strings.Join(append(servlets, filepath.Join(jars, "*")), ":")
	flags := strings.Fields(string(tuning) + ` -Djava.net.preferIPv4Stack=true
		-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true`)
	for _, name := range internals {
		flags = append(flags, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	var zooKeeperPort int
	return harness.Program{
		Name: "HBase",
		Configure: func(dir string, _ int) (err error) {
			zooKeeperPort, err = harness.FreePort()
			return errors.Join(err,
				os.WriteFile(filepath.Join(dir, "Standalone.java"), standalone, 0o600),
				os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(logging), 0o600))
		},
		Command: func(dir string, port int) []string {
			return slices.Concat([]string{"java"}, flags, []string{"-cp", dir + ":" + classes,
				filepath.Join(dir, "Standalone.java"), dir, fmt.Sprint("hbase.regionserver.thrift.port=", port),
				fmt.Sprint("hbase.rest.port=", restPort), fmt.Sprint("hbase.zookeeper.property.clientPort=", zooKeeperPort)}, settings, tuned[tuning])
		},
		Ready: Ready,
	}, nil
}

// Ready returns nil once a Thrift port is open, which is the last thing that either server does.
func Ready(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
