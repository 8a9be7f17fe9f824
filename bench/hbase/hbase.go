// Package hbase runs HBase from a folder of jars, for benchmarks and tests. It needs JDK 17.
//   - One JVM holds ZooKeeper, the master and a region server. All listen on loopback only, with no web pages.
//   - Its Thrift port is not HBase's own gateway, but Gateway.java: a stand-in over HBase's client.
//     What is stored, read and filtered is HBase's work. How a call maps to that is the stand-in's.
package hbase

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/bench/harness"
)

// JarsVariable names the environment variable that gives the folder of jars.
const JarsVariable = "HBASE_JARS"

//go:embed Gateway.java
var gateway []byte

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
	hbase.unsafe.stream.capability.enforce=false hbase.wal.provider=filesystem
	hbase.master.wait.on.regionservers.maxtostart=1 hbase.client.retries.number=8 hbase.client.pause=10`)

const logging = `log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`

// internals are the parts of the JDK that HBase reaches into.
var internals = strings.Fields(`java.io java.lang java.lang.reflect java.nio java.util java.util.concurrent
	jdk.internal.misc jdk.internal.ref sun.nio.ch`)

// Program returns how to run HBase from the jars in a folder.
func Program(jars string, tuning Tuning) (harness.Program, error) {
	if servers, _ := filepath.Glob(filepath.Join(jars, "hbase-server-*.jar")); jars == "" || len(servers) != 1 {
		return harness.Program{}, fmt.Errorf("%s=%s is not a folder of HBase's jars: "+
			"`mvn -f bench/hbase dependency:copy-dependencies -DoutputDirectory=DIR` makes one", JarsVariable, jars)
	}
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
				os.WriteFile(filepath.Join(dir, "Gateway.java"), gateway, 0o600),
				os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(logging), 0o600))
		},
		Command: func(dir string, port int) []string {
			return slices.Concat([]string{"java"}, flags, []string{"-cp", dir + ":" + filepath.Join(jars, "*"),
				filepath.Join(dir, "Gateway.java"), dir, strconv.Itoa(port), strconv.Itoa(zooKeeperPort)}, settings)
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
