import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.rest.RESTServer;
import org.apache.hadoop.hbase.security.UserProvider;
import org.apache.hadoop.hbase.thrift.HBaseServiceHandler;
import org.apache.hadoop.hbase.thrift.ThriftHBaseServiceHandler;
import org.apache.hadoop.hbase.thrift.ThriftServer;
import org.apache.hadoop.hbase.thrift.generated.IOError;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/**
 * Runs ZooKeeper, HBase's master, one region server, its Thrift gateway, and its REST gateway if that has a port.
 *
 * <p>Arguments: a folder, and settings as name=value.
 */
public class Standalone {
  static LocalHBaseCluster cluster;

  public static void main(String[] args) throws Exception {
    // The data is thrown away, so there is no point in an orderly stop.
    Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
    Thread.currentThread().setUncaughtExceptionHandler((thread, cause) -> {
      cause.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    Configuration conf = HBaseConfiguration.create();
    for (String setting : Arrays.copyOfRange(args, 1, args.length)) {
      conf.set(setting.split("=")[0], setting.split("=")[1]);
    }
    conf.set("hbase.tmp.dir", args[0]);
    conf.set("hbase.rootdir", "file://" + args[0] + "/root");
    MiniZooKeeperCluster zooKeeper = new MiniZooKeeperCluster(conf);
    zooKeeper.addClientPort(conf.getInt("hbase.zookeeper.property.clientPort", 0));
    zooKeeper.startup(new File(args[0], "zookeeper"));
    cluster = new LocalHBaseCluster(conf, 1, 1);
    cluster.startup();
    if (conf.getInt("hbase.rest.port", 0) > 0) {
      new RESTServer(new Configuration(conf)).run();
    }
    new ThriftServer(new Configuration(conf)) {
      @Override
      protected HBaseServiceHandler createHandler(Configuration conf, UserProvider users) throws IOException {
        return new Handler(conf, users);
      }
    }.run();
  }

  /** HBase's own handler, but for one call. */
  public static class Handler extends ThriftHBaseServiceHandler {
    Handler(Configuration conf, UserProvider users) throws IOException {
      super(conf, users);
    }

    // HBase's own call only asks for a compaction, and leaves out what is still in memory. Closing
    // the region writes that out, and ends the scanners for whose sake old cells would be kept.
    @Override
    public void majorCompact(ByteBuffer table) throws IOError {
      disableTable(table);
      enableTable(table);
      try {
        for (HRegion region : cluster.getRegionServer(0).getRegions(TableName.valueOf(Bytes.getBytes(table)))) {
          region.compact(true);
        }
      } catch (IOException e) {
        throw new IOError().setMessage(e.toString());
      }
    }
  }
}
