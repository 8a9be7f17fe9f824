// Package cassandra runs one Cassandra node from a folder of jars, for benchmarks and tests.
// It needs Java 17. The node listens on loopback only, has no JMX port, and asks for no password.
package cassandra

import (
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
const JarsVariable = "CASSANDRA_JARS"

// Tuning is what a node is set up to be good at.
type Tuning struct {
	flags    []string
	settings string
}

// fastFlags are the JVM options that Cassandra ships with, less its assertions. fastSettings are
// the faster formats that it recommends for new clusters.
var fastFlags = strings.Fields(`-Xms2g -Xmx2g -XX:+AlwaysPreTouch -XX:+UseG1GC -XX:+ParallelRefProcEnabled
	-XX:MaxTenuringThreshold=1 -XX:G1HeapRegionSize=16m -XX:G1RSetUpdatingPauseTimePercent=5
	-XX:MaxGCPauseMillis=300 -XX:InitiatingHeapOccupancyPercent=70 -XX:+PerfDisableSharedMem`)

const fastSettings = `
storage_compatibility_mode: NONE
memtable: {configurations: {default: {class_name: TrieMemtable}}}
memtable_allocation_type: offheap_objects
sstable: {selected_format: bti}
default_compaction: {class_name: UnifiedCompactionStrategy, parameters: {scaling_parameters: T4}}
`

const periodicSettings = "commitlog_sync: periodic\ncommitlog_sync_period: 10000ms\n"

// The tunings.
var (
	// Periodic is for speed, with Cassandra's default durability: a sync every 10 seconds.
	Periodic = Tuning{fastFlags, fastSettings + periodicSettings}
	// Synced is for speed, with a sync before each acknowledgement.
	Synced = Tuning{fastFlags, fastSettings + "commitlog_sync: batch\n"}
	// Reference is for tests. It starts and changes its schema quickly, and has materialized views.
	Reference = Tuning{
		strings.Fields(`-Xmx1g -XX:+UseParallelGC -XX:TieredStopAtLevel=1
			-Dcassandra.test.flush_local_schema_changes=false -Dcassandra.unsafesystem=true`),
		periodicSettings + "materialized_views_enabled: true\n",
	}
)

const settings = `
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
auto_snapshot: false
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
start_native_transport: true
native_transport_port: %d
storage_port: %d
seed_provider: [{class_name: org.apache.cassandra.locator.SimpleSeedProvider, parameters: [{seeds: "127.0.0.1:%[2]d"}]}]
`

const logging = `<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%d %level %msg%n</pattern></encoder></appender>
<root level="WARN"><appender-ref ref="out"/></root>
</configuration>`

// internals are the parts of the JDK that Cassandra reaches into.
var internals = map[string]string{
	"java.base": `java.io java.nio java.math java.lang java.lang.module java.lang.ref java.lang.reflect java.util
		java.util.concurrent java.util.concurrent.atomic jdk.internal.loader jdk.internal.math jdk.internal.misc
		jdk.internal.module jdk.internal.ref jdk.internal.reflect jdk.internal.util jdk.internal.util.jar sun.nio.ch`,
	"java.management.rmi": "com.sun.jmx.remote.internal.rmi",
	"java.rmi":            "sun.rmi.registry sun.rmi.server",
	"java.sql":            "java.sql",
	"jdk.management":      "com.sun.management.internal",
}

// Program returns how to run a node from the jars in a folder.
func Program(jars string, tuning Tuning) (harness.Program, error) {
	agents, _ := filepath.Glob(filepath.Join(jars, "jamm-*.jar"))
	if jars == "" || len(agents) != 1 {
		return harness.Program{}, fmt.Errorf("%s=%s is not a folder of Cassandra's jars: "+
			"`mvn -f bench/cassandra dependency:copy-dependencies -DoutputDirectory=DIR` makes one", JarsVariable, jars)
	}
	flags := slices.Concat(tuning.flags, strings.Fields(`-Dcassandra-foreground=yes -Djdk.attach.allowAttachSelf=true
		-Dio.netty.tryReflectionSetAccessible=true -Dcassandra.skip_wait_for_gossip_to_settle=0 -Dcassandra.ring_delay_ms=0
		-Dcassandra.shutdown_announce_in_ms=0`))
	for module, packages := range internals {
		for name := range strings.FieldsSeq(packages) {
			flags = append(flags, "--add-opens="+module+"/"+name+"=ALL-UNNAMED")
		}
	}
	return harness.Program{
		Name: "Cassandra",
		Configure: func(dir string, port int) error {
			storagePort, err := harness.FreePort()
			yaml := fmt.Sprintf(settings, port, storagePort) + tuning.settings
			return errors.Join(err,
				os.WriteFile(filepath.Join(dir, "cassandra.yaml"), []byte(yaml), 0o600),
				os.WriteFile(filepath.Join(dir, "logback.xml"), []byte(logging), 0o600))
		},
		Command: func(dir string, _ int) []string {
			return slices.Concat([]string{"java", "-javaagent:" + agents[0], "-Dcassandra.storagedir=" + dir}, flags,
				[]string{"-cp", dir + ":" + filepath.Join(jars, "*"), "org.apache.cassandra.service.CassandraDaemon"})
		},
		// The port is the last thing that a node opens.
		Ready: func(addr string) error {
			conn, err := net.Dial("tcp", addr)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}, nil
}
