import java.sql.*;
import java.util.*;

/** Explores a shop's data through MySQL Connector/J: Analyst HOST PORT JOIN. */
public class Analyst {
  static void expect(Object got, String want) {
    if (!String.valueOf(got).equals(want)) throw new AssertionError("got " + got + ", want " + want);
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    List<String> values = new ArrayList<>();
    while (rows.next()) values.add(rows.getString(name));
    return values;
  }

  static void list(DatabaseMetaData meta) throws SQLException {
    expect(column(meta.getCatalogs(), "TABLE_CAT").containsAll(List.of("shop", "mongo_shop", "redis_0", "hbase_default", "memcached")), "true");
    expect(column(meta.getTables("redis_0", null, "%s", new String[] {"TABLE"}), "TABLE_NAME"), "[hashes, keys, lists, sets, streams, strings, zsets]");
    expect(column(meta.getColumns("mongo_shop", null, "customers", "%"), "COLUMN_NAME"), "[_id, name, _doc]");
    expect(column(meta.getColumns("shop", null, "orders", "%"), "TYPE_NAME"), "[INT, INT, DATETIME, DOUBLE]");
    expect(column(meta.getColumns("memcached", null, "items", "%"), "COLUMN_NAME"), "[key, value, flags, expires_at]");
    expect(column(meta.getPrimaryKeys("shop", null, "orders"), "COLUMN_NAME"), "[customer, id]");
    expect(column(meta.getIndexInfo("hbase_default", null, "visits", true, false), "COLUMN_NAME"), "[row_key, family, qualifier]");
    expect(column(meta.getImportedKeys("shop", null, "orders"), "FK_NAME"), "[]");
    expect(column(meta.getProcedures("shop", null, "%"), "PROCEDURE_NAME"), "[]");
    expect(meta.getSQLKeywords().contains("LIMIT"), "true");
  }

  static void use(Connection connection, String join) throws SQLException {
    List<Object> joined = new ArrayList<>();
    for (ResultSet rows = connection.createStatement().executeQuery(join); rows.next(); ) {
      joined.addAll(List.of(rows.getObject("name"), rows.getObject("spent"), rows.getObject("plan")));
    }
    expect(joined, "[Ada, 12.5, gold, Zoë, 7.25, 無料]");

    connection.setAutoCommit(false);
    byte[] bytes = {0, (byte) 0xfe, '\''};
    PreparedStatement insert = connection.prepareStatement("INSERT INTO redis_0.strings (`key`, value, expires_at) VALUES (?, ?, ?)");
    insert.setString(1, "jdbc");
    insert.setBytes(2, bytes);
    insert.setObject(3, java.time.LocalDateTime.parse("2999-01-02T03:04:05.678"));
    expect(insert.executeUpdate(), "1");
    PreparedStatement select = connection.prepareStatement("SELECT value, expires_at FROM redis_0.strings WHERE `key` = ?");
    select.setString(1, "jdbc");
    ResultSet row = select.executeQuery();
    expect(row.next() && Arrays.equals(row.getBytes(1), bytes), "true");
    expect(row.getObject(2), "2999-01-02T03:04:05.678");
    connection.rollback();
    expect(select.executeQuery().next(), "false");
  }

  public static void main(String[] args) throws SQLException {
    // The first has the default settings. Many tools choose the others.
    for (String settings : List.of("", "?useServerPrepStmts=true&useInformationSchema=false", "?useInformationSchema=true")) {
      try (Connection connection = DriverManager.getConnection("jdbc:mysql://" + args[0] + ":" + args[1] + "/" + settings, "root", "")) {
        list(connection.getMetaData());
        use(connection, args[2]);
      }
    }
    System.out.println("passed");
  }
}
