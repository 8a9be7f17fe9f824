import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/**
 * Runs HBase's master, one region server and ZooKeeper, behind a small stand-in for its Thrift gateway.
 * The stand-in speaks unframed binary Thrift, and hands each call to HBase's own client. It knows only
 * the calls that the benchmark and the differential test make, and reports every failure as an IOError.
 *
 * <p>Arguments: a folder, the gateway's port, ZooKeeper's port, and settings as name=value.
 */
public class Gateway {
  static final int BOOL = 2, I32 = 8, I64 = 10, STRING = 11, STRUCT = 12, MAP = 13, LIST = 15;
  static final Map<Integer, ResultScanner> scanners = new ConcurrentHashMap<>();
  static final AtomicInteger lastScanner = new AtomicInteger();
  static LocalHBaseCluster cluster;
  static Connection hbase;

  public static void main(String[] args) throws Exception {
    // The data is thrown away, so there is no point in an orderly stop.
    Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
    Configuration conf = HBaseConfiguration.create();
    for (String setting : Arrays.copyOfRange(args, 3, args.length)) {
      conf.set(setting.split("=")[0], setting.split("=")[1]);
    }
    conf.set("hbase.tmp.dir", args[0]);
    conf.set("hbase.rootdir", "file://" + args[0] + "/root");
    conf.set("hbase.zookeeper.property.clientPort", args[2]);
    MiniZooKeeperCluster zooKeeper = new MiniZooKeeperCluster(conf);
    zooKeeper.addClientPort(Integer.parseInt(args[2]));
    zooKeeper.startup(new File(args[0], "zookeeper"));
    cluster = new LocalHBaseCluster(conf, 1, 1);
    cluster.startup();
    hbase = ConnectionFactory.createConnection(conf);
    ServerSocket listener = new ServerSocket(Integer.parseInt(args[1]), 128, InetAddress.getByName("127.0.0.1"));
    while (true) {
      Socket socket = listener.accept();
      new Thread(() -> serve(socket)).start();
    }
  }

  static void serve(Socket socket) {
    try (socket) {
      socket.setTcpNoDelay(true);
      var in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
      var out = new Reply();
      while (true) {
        in.readInt();
        byte[] name = (byte[]) read(in, STRING);
        out.reset();
        out.i32(0x80010002).bytes(name).i32(in.readInt());
        Struct args = (Struct) read(in, STRUCT);
        try {
          call(new String(name, StandardCharsets.UTF_8), args, out);
        } catch (Exception e) {
          out.field(STRUCT, 1).field(STRING, 1).bytes(Bytes.toBytes(e.toString())).stop();
        }
        out.stop().send(socket.getOutputStream());
      }
    } catch (IOException e) {
      // The client has left.
    }
  }

  static void call(String name, Struct a, Reply out) throws Exception {
    switch (name) {
      case "scannerGetList" -> out.rows(scanners.get(a.i32(1)).next(a.i32(2)));
      case "scannerClose" -> scanners.remove(a.i32(1)).close();
      case "createTable", "disableTable", "enableTable", "deleteTable", "majorCompact" -> administer(name, a);
      default -> {
        Struct named = name.equals("append") ? (Struct) a.fields[1] : a;
        try (Table table = hbase.getTable(TableName.valueOf(named.bytes(1)))) {
          use(table, name, named, out);
        }
      }
    }
  }

  static void administer(String name, Struct a) throws Exception {
    TableName table = TableName.valueOf(a.bytes(1));
    try (Admin admin = hbase.getAdmin()) {
      switch (name) {
        case "disableTable" -> admin.disableTable(table);
        case "enableTable" -> admin.enableTable(table);
        case "deleteTable" -> admin.deleteTable(table);
        // HBase's own call only asks for a compaction, and leaves out what is still in memory. Closing
        // the region writes that out, and ends the scanners for whose sake old cells would be kept.
        case "majorCompact" -> {
          admin.disableTable(table);
          admin.enableTable(table);
          for (HRegion region : cluster.getRegionServer(0).getRegions(table)) {
            region.compact(true);
          }
        }
        default -> {
          var definition = TableDescriptorBuilder.newBuilder(table);
          for (Struct f : a.<Struct>list(2)) {
            definition.setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(CellUtil.parseColumn(f.bytes(1))[0])
                .setMaxVersions(f.i32(2)).setTimeToLive(f.has(9) ? f.i32(9) : HConstants.FOREVER).build());
          }
          admin.createTable(definition.build());
        }
      }
    }
  }

  static void use(Table table, String name, Struct a, Reply out) throws Exception {
    long latest = HConstants.LATEST_TIMESTAMP;
    switch (name) {
      case "getRow" -> out.rows(table.get(new Get(a.bytes(2))));
      case "getRowWithColumnsTs" -> out.rows(table.get(get(a.bytes(2), a.list(3), a.i64(4))));
      case "getVerTs" -> out.cells(table.get(get(a.bytes(2), List.of(a.bytes(3)), a.i64(4)).readVersions(a.i32(5))));
      case "getRowsWithColumnsTs" -> {
        List<Get> gets = new ArrayList<>();
        for (byte[] row : a.<byte[]>list(2)) {
          gets.add(get(row, a.list(3), a.i64(4)));
        }
        out.rows(table.get(gets));
      }
      case "mutateRow", "mutateRowTs" -> {
        Changes changes = new Changes(a.bytes(2), a.list(3), name.endsWith("Ts") ? a.i64(4) : latest);
        if (!changes.delete.isEmpty()) {
          table.delete(changes.delete);
        }
        if (!changes.put.isEmpty()) {
          table.put(changes.put);
        }
      }
      case "mutateRows", "mutateRowsTs" -> {
        List<Put> puts = new ArrayList<>();
        List<Delete> deletes = new ArrayList<>();
        for (Struct batch : a.<Struct>list(2)) {
          Changes changes = new Changes(batch.bytes(1), batch.list(2), name.endsWith("Ts") ? a.i64(3) : latest);
          puts.add(changes.put);
          deletes.add(changes.delete);
        }
        puts.removeIf(Mutation::isEmpty);
        deletes.removeIf(Mutation::isEmpty);
        table.put(puts);
        table.delete(deletes);
      }
      case "deleteAllTs" -> table.delete(erase(new Delete(a.bytes(2)), a.bytes(3), a.i64(4)));
      case "deleteAllRowTs" -> table.delete(new Delete(a.bytes(2), a.i64(3)));
      case "atomicIncrement" -> {
        byte[][] column = CellUtil.parseColumn(a.bytes(3));
        long sum = table.incrementColumnValue(a.bytes(2), column[0], column[1], a.i64(4));
        out.field(I64, 0).i64(sum);
      }
      case "append" -> {
        Append append = new Append(a.bytes(2));
        Iterator<byte[]> values = a.<byte[]>list(4).iterator();
        for (byte[] column : a.<byte[]>list(3)) {
          append.addColumn(CellUtil.parseColumn(column)[0], CellUtil.parseColumn(column)[1], values.next());
        }
        out.cells(table.append(append));
      }
      case "checkAndPut" -> {
        byte[][] column = CellUtil.parseColumn(a.bytes(3));
        Put put = new Changes(a.bytes(2), List.of((Struct) a.fields[6]), latest).put;
        var check = CheckAndMutate.newBuilder(a.bytes(2)).ifEquals(column[0], column[1], a.has(5) ? a.bytes(5) : new byte[0]);
        boolean done = table.checkAndMutate(check.build(put)).isSuccess();
        out.field(BOOL, 0).i8(done ? 1 : 0);
      }
      case "scannerOpenWithScan" -> {
        int id = lastScanner.incrementAndGet();
        scanners.put(id, table.getScanner(scan((Struct) a.fields[2])));
        out.field(I32, 0).i32(id);
      }
      default -> throw new UnsupportedOperationException(name);
    }
  }

  static Get get(byte[] row, List<byte[]> columns, long before) throws IOException {
    Get get = new Get(row).setTimeRange(0, before);
    for (byte[] name : columns) {
      byte[][] column = CellUtil.parseColumn(name);
      get = column.length == 1 ? get.addFamily(column[0]) : get.addColumn(column[0], column[1]);
    }
    return get;
  }

  static Scan scan(Struct s) throws IOException {
    Scan scan = new Scan().setStartRow(s.has(1) ? s.bytes(1) : new byte[0]).setStopRow(s.has(2) ? s.bytes(2) : new byte[0]);
    scan.setTimeRange(0, s.has(3) ? s.i64(3) : Long.MAX_VALUE).setCaching(s.has(5) ? s.i32(5) : -1).setBatch(s.has(7) ? s.i32(7) : -1);
    for (byte[] name : s.<byte[]>list(4)) {
      byte[][] column = CellUtil.parseColumn(name);
      scan = column.length == 1 ? scan.addFamily(column[0]) : scan.addColumn(column[0], column[1]);
    }
    return scan.setFilter(s.has(6) ? new ParseFilter().parseFilterString(s.bytes(6)) : null).setReversed(s.flag(9));
  }

  static Delete erase(Delete delete, byte[] name, long timestamp) {
    byte[][] column = CellUtil.parseColumn(name);
    return column.length == 1 ? delete.addFamily(column[0], timestamp) : delete.addColumns(column[0], column[1], timestamp);
  }

  static class Changes {
    final Put put;
    final Delete delete;

    Changes(byte[] row, List<Struct> mutations, long timestamp) {
      put = new Put(row, timestamp);
      delete = new Delete(row);
      for (Struct m : mutations) {
        if (m.flag(1)) {
          erase(delete, m.bytes(2), timestamp);
        } else {
          byte[][] column = CellUtil.parseColumn(m.bytes(2));
          put.addColumn(column[0], column[1], m.bytes(3));
        }
      }
    }
  }

  static class Struct {
    final Object[] fields = new Object[11];

    boolean has(int id) { return fields[id] != null; }
    boolean flag(int id) { return has(id) && (Boolean) fields[id]; }
    int i32(int id) { return (Integer) fields[id]; }
    long i64(int id) { return (Long) fields[id]; }
    byte[] bytes(int id) { return (byte[]) fields[id]; }

    @SuppressWarnings("unchecked")
    <T> List<T> list(int id) { return has(id) ? (List<T>) fields[id] : List.of(); }
  }

  static Object read(DataInputStream in, int type) throws IOException {
    switch (type) {
      case BOOL: return in.readBoolean();
      case I32: return in.readInt();
      case I64: return in.readLong();
      case STRING: return in.readNBytes(in.readInt());
      case STRUCT:
        Struct struct = new Struct();
        for (int kind; (kind = in.readByte()) != 0; ) {
          int id = in.readShort();
          struct.fields[id] = read(in, kind);
        }
        return struct;
      case LIST:
        int kind = in.readByte();
        List<Object> list = new ArrayList<>();
        for (int left = in.readInt(); left > 0; left--) {
          list.add(read(in, kind));
        }
        return list;
      default: throw new IOException("no argument has the type " + type);
    }
  }

  static class Reply {
    byte[] data = new byte[1 << 16];
    int size;

    void reset() { size = 0; }
    void send(OutputStream to) throws IOException { to.write(data, 0, size); }

    Reply room(int more) {
      data = size + more > data.length ? Arrays.copyOf(data, 2 * (size + more)) : data;
      return this;
    }

    Reply i8(int n) { room(1).data[size++] = (byte) n; return this; }
    Reply i32(int n) { size = Bytes.putInt(room(4).data, size, n); return this; }
    Reply i64(long n) { size = Bytes.putLong(room(8).data, size, n); return this; }
    Reply raw(byte[] b, int at, int length) { size = Bytes.putBytes(room(length).data, size, b, at, length); return this; }
    Reply bytes(byte[] b) { return i32(b.length).raw(b, 0, b.length); }
    Reply field(int type, int id) { return i8(type).i8(0).i8(id); }
    Reply stop() { return i8(0); }

    void cell(Cell c) {
      field(STRING, 1).i32(c.getValueLength()).raw(c.getValueArray(), c.getValueOffset(), c.getValueLength());
      field(I64, 2).i64(c.getTimestamp()).stop();
    }

    void cells(Result result) {
      field(LIST, 0).i8(STRUCT).i32(result.size());
      for (int i = 0; i < result.size(); i++) {
        cell(result.rawCells()[i]);
      }
    }

    void rows(Result... results) {
      List<Result> found = Arrays.stream(results).filter(result -> !result.isEmpty()).toList();
      field(LIST, 0).i8(STRUCT).i32(found.size());
      for (Result result : found) {
        field(STRING, 1).bytes(result.getRow()).field(MAP, 2).i8(STRING).i8(STRUCT).i32(result.size());
        for (Cell c : result.rawCells()) {
          i32(c.getFamilyLength() + 1 + c.getQualifierLength()).raw(c.getFamilyArray(), c.getFamilyOffset(), c.getFamilyLength());
          i8(':').raw(c.getQualifierArray(), c.getQualifierOffset(), c.getQualifierLength()).cell(c);
        }
        stop();
      }
    }
  }
}
