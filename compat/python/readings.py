"""Keeps sensors' readings with happybase, over each transport and protocol."""

import sys
from concurrent.futures import ThreadPoolExecutor

import happybase
from Hbase_thrift import AlreadyExists, IOError as HBaseError  # happybase loads this module

host, port = sys.argv[1], int(sys.argv[2])


def refused(kind, cause, call):
    try:
        call()
    except kind as error:
        assert cause in str(error.message), error
    else:
        raise AssertionError(f"nothing was refused for {cause}")


def run(**options):
    connection = happybase.Connection(host, port, table_prefix="plant", **options)
    connection.create_table("readings", {"r": {"max_versions": 2}, "recent": {"time_to_live": 3600}})
    refused(AlreadyExists, "already in use", lambda: connection.create_table("readings", {"r": {}}))
    table = connection.table("readings")
    assert connection.tables() == [b"readings"]
    assert table.families()[b"recent"]["time_to_live"] == 3600
    assert [(region["start_key"], region["end_key"]) for region in table.regions()] == [(b"", b"")]

    with table.batch(batch_size=100, timestamp=1000) as batch:
        for i in range(1500):
            batch.put(b"pump%d/%04d" % (i % 3, i), {b"r:bar": b"%d" % (i % 7), b"r:note": b"\x00\xff" * 50, b"recent:x": b"expired"})
    assert table.row(b"pump1/0001") == {b"r:bar": b"1", b"r:note": b"\x00\xff" * 50}
    assert len(list(table.scan())) == 1500
    assert [key for key, _ in table.scan(row_prefix=b"pump2", reverse=True, limit=2)] == [b"pump2/1499", b"pump2/1496"]
    high = "SingleColumnValueFilter('r', 'bar', >=, 'binary:6') AND PrefixFilter('pump0')"
    assert len(list(table.scan(filter=high))) == sum(i % 7 == 6 for i in range(0, 1500, 3))
    assert [list(data) for _, data in table.scan(limit=2, scan_batching=1, sorted_columns=True)] == [[b"r:bar"], [b"r:note"]]

    for value in (b"a", b"b"):
        table.put(b"pump1/0001", {b"r:bar": value}, timestamp=2000 + value[0])
    assert table.cells(b"pump1/0001", b"r:bar", include_timestamp=True) == [(b"b", 2098), (b"a", 2097)]
    for _ in range(20):
        table.delete(b"pump1/0001", columns=[b"r:bar"])
        table.put(b"pump1/0001", {b"r:bar": b"c"})
        assert table.row(b"pump1/0001", columns=[b"r:bar"]) == {b"r:bar": b"c"}

    pool = happybase.ConnectionPool(4, host=host, port=port, table_prefix="plant", **options)

    def count(_):
        with pool.connection() as pooled:
            return pooled.table("readings").counter_inc(b"totals", b"r:count")

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(count, range(200))) == list(range(1, 201))

    refused(HBaseError, "NoSuchColumnFamilyException", lambda: table.put(b"k", {b"missing:q": b""}))
    refused(HBaseError, "Filter Name Odd not supported", lambda: list(table.scan(filter="Odd()")))
    connection.delete_table("readings", disable=True)
    refused(HBaseError, "TableNotFoundException", lambda: table.row(b"k"))


for transport in ("buffered", "framed"):
    for protocol in ("binary", "compact"):
        run(transport=transport, protocol=protocol)
