import com.datastax.oss.driver.api.core.*;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Scanner;

/**
 * Counts through several nodes with the Java driver's default settings. Arguments: host, port of one.
 * For each line of input it adds to some counters, and prints the nodes that it knows and the total.
 */
public class Nodes {
  public static void main(String[] args) {
    var address = new InetSocketAddress(args[0], Integer.parseInt(args[1]));
    try (var session = CqlSession.builder().addContactPoint(address).withLocalDatacenter("datacenter1").build()) {
      session.execute("CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
      var created = session.execute("CREATE TABLE k.counts (id int PRIMARY KEY, n counter)");
      if (!created.getExecutionInfo().isSchemaInAgreement()) throw new AssertionError("the nodes' schemas differ");
      var add = session.prepare("UPDATE k.counts SET n = n + 1 WHERE id = ?");
      var read = session.prepare("SELECT n FROM k.counts WHERE id = ?");
      var patience = Duration.ofMinutes(1); // for a busy machine
      int nodes = session.getMetadata().getNodes().size();
      for (var input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
        // A read goes first: a write that meets a connection just as it closes has an unknown outcome.
        session.execute(read.bind(0).setTimeout(patience).setIdempotent(true));
        long total = 0;
        for (int key = 0; key < 20; key++) {
          session.execute(add.bind(key).setTimeout(patience));
          total += session.execute(read.bind(key).setTimeout(patience)).one().getLong(0);
        }
        System.out.println(nodes + " " + total);
      }
    }
  }
}
