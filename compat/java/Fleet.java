import com.datastax.oss.driver.api.core.*;
import com.datastax.oss.driver.api.core.cql.*;
import com.datastax.oss.driver.api.core.data.*;
import com.datastax.oss.driver.api.core.metadata.schema.*;
import com.datastax.oss.driver.api.core.servererrors.*;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.time.*;
import java.util.*;
import java.util.concurrent.CompletableFuture;

/** Tracks a fleet of vans with the Java driver's default settings. Arguments: host, port. */
public class Fleet {
  static final Instant DAWN = Instant.parse("2024-05-01T06:00:00Z");

  static void check(Object got, Object want) {
    if (!Objects.equals(got, want)) throw new AssertionError("got " + got + ", want " + want);
  }

  static void refused(Class<?> want, Runnable statement) {
    try {
      statement.run();
    } catch (QueryValidationException e) {
      check(e.getClass(), want);
      return;
    }
    throw new AssertionError("want " + want);
  }

  public static void main(String[] args) {
    var address = new InetSocketAddress(args[0], Integer.parseInt(args[1]));
    try (var session = CqlSession.builder().addContactPoint(address).withLocalDatacenter("datacenter1").build()) {
      check(session.getContext().getProtocolVersion(), DefaultProtocolVersion.V5);
      createSchema(session);
      registerVan(session);
      recordPositions(session);
      refused(SyntaxError.class, () -> session.execute("SELEC 1"));
      refused(InvalidQueryException.class, () -> session.execute("SELECT * FROM fleet.positions WHERE speed = 1"));
      refused(AlreadyExistsException.class, () -> session.execute("CREATE TABLE fleet.vans (a int PRIMARY KEY)"));
    }
    System.out.println("passed");
  }

  static void createSchema(CqlSession session) {
    // The driver waits a second before it reads a changed schema, so change it all first.
    session.setSchemaMetadataEnabled(false);
    for (var statement : List.of(
        "CREATE KEYSPACE fleet WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1}",
        "CREATE TYPE fleet.depot (city text, bays set<int>)",
        "CREATE TABLE fleet.vans (plate text PRIMARY KEY, home frozen<depot>, price decimal, service duration, bought date, shape vector<float, 2>)",
        "CREATE TABLE fleet.positions (plate text, at timestamp, speed int, PRIMARY KEY (plate, at)) WITH CLUSTERING ORDER BY (at DESC)",
        "CREATE INDEX ON fleet.vans (bought) USING 'sai'")) {
      var result = session.execute(SimpleStatement.newInstance(statement).setTimeout(Duration.ofMinutes(1)));
      check(result.getExecutionInfo().isSchemaInAgreement(), true);
    }
    session.setSchemaMetadataEnabled(null);
    var fleet = session.refreshSchema().getKeyspace("fleet").orElseThrow();
    check(List.copyOf(fleet.getTable("positions").orElseThrow().getClusteringColumns().values()), List.of(ClusteringOrder.DESC));
    check(fleet.getTable("vans").orElseThrow().getIndexes().size(), 1);
  }

  static void registerVan(CqlSession session) {
    var depot = session.getMetadata().getKeyspace("fleet").orElseThrow().getUserDefinedType("depot").orElseThrow();
    List<Object> van = List.of("AB12", depot.newValue("Leeds", Set.of(3)), new BigDecimal("18999.50"),
        CqlDuration.from("6mo"), LocalDate.of(2023, 1, 9), CqlVector.newInstance(5.5f, 2f));
    var register = session.prepare("INSERT INTO fleet.vans (plate, home, price, service, bought, shape) VALUES (?, ?, ?, ?, ?, ?) IF NOT EXISTS");
    check(session.execute(register.bind(van.toArray())).wasApplied(), true);
    check(session.execute(register.bind("AB12")).wasApplied(), false);

    var find = session.prepare("SELECT * FROM fleet.vans WHERE plate = :plate");
    var row = session.execute(find.bind().setString("plate", "AB12")).one();
    check(List.of("plate", "home", "price", "service", "bought", "shape").stream().map(row::getObject).toList(), van);
    session.execute(SimpleStatement.newInstance("ALTER TABLE fleet.vans ADD colour text").setTimeout(Duration.ofMinutes(1)));
    session.execute("UPDATE fleet.vans SET colour = :colour WHERE plate = :plate", Map.of("plate", "AB12", "colour", "red"));
    check(session.execute(find.bind("AB12")).one().getString("colour"), "red");
  }

  static void recordPositions(CqlSession session) {
    var record = session.prepare("INSERT INTO fleet.positions (plate, at, speed) VALUES (?, ?, ?)");
    for (int minute = 0; minute < 60; minute++) {
      var pending = new CompletableFuture<?>[100];
      for (int i = 0; i < pending.length; i++) {
        pending[i] = session.executeAsync(record.bind("AB12", DAWN.plusSeconds(60 * minute).plusMillis(i), minute)).toCompletableFuture();
      }
      CompletableFuture.allOf(pending).join();
    }
    session.execute(BatchStatement.newInstance(BatchType.LOGGED, record.bind("CD34", DAWN, 1), record.bind("EF56", DAWN, 2)));

    var track = session.execute("SELECT speed FROM fleet.positions WHERE plate = ?", "AB12");
    var speeds = track.map(row -> row.getInt(0)).all();
    check(List.of(speeds.size(), speeds.get(0), track.getExecutionInfos().size()), List.of(6000, 59, 2));

    var tokens = session.getMetadata().getTokenMap().orElseThrow();
    var row = session.execute("SELECT token(plate) FROM fleet.positions WHERE plate = 'CD34'").one();
    check(row.getToken(0), tokens.newToken(record.bind("CD34").getRoutingKey()));
  }
}
