"""Explores a shop's data through PyMySQL, SQLAlchemy or ODBC: analyst.py CLIENT HOST PORT JOIN."""

import datetime
import os
import sys

client, host, port, join = sys.argv[1:]

TABLES = {
    ("mongo_shop", "customers"): ["_id", "name", "_doc"],
    ("shop", "orders"): ["customer", "id", "placed", "total"],
    ("redis_0", "hashes"): ["key", "field", "value"],
    ("hbase_default", "visits"): ["row_key", "family", "qualifier", "value", "timestamp"],
    ("memcached", "items"): ["key", "value", "flags", "expires_at"],
}
JOINED = [("Ada", 12.5, "gold"), ("Zoë", 7.25, "無料")]
PLACED = datetime.datetime(2024, 3, 1, 12, 30)


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def rows(cursor, statement, *parameters):
    cursor.execute(statement, *parameters)
    return [tuple(row) for row in cursor.fetchall()]


def use(connection, mark):
    """Reads and writes through a connection of the DB-API, whose parameters are written as mark."""
    cursor = connection.cursor()
    expect(rows(cursor, join), JOINED)
    expect(rows(cursor, f"SELECT placed FROM shop.orders WHERE customer = {mark} AND placed <= {mark}", (1, PLACED)), [(PLACED,)])
    lookup = f"SELECT value FROM redis_0.strings WHERE `key` = {mark}"
    expect(rows(cursor, lookup, ("pickle",)), [(b"\x80\x05\xff",)])
    insert = f"INSERT INTO redis_0.strings (`key`, value) VALUES ({mark}, {mark})"
    cursor.executemany(insert, [(client, "it's ü\\"), (b"\xff" + client.encode(), b"\x00\xfe")])
    connection.commit()
    expect(cursor.execute(f"DELETE FROM redis_0.strings WHERE `key` = {mark}", (client,)) and cursor.rowcount, 1)
    connection.rollback()
    expect(rows(cursor, lookup, (client,)), [("it's ü\\",)])
    expect(rows(cursor, lookup, (b"\xff" + client.encode(),)), [(b"\x00\xfe",)])


def with_pymysql():
    import pymysql

    connection = pymysql.connect(host=host, port=int(port), user="root")
    cursor = connection.cursor()
    for (database, table), columns in TABLES.items():
        assert (table,) in rows(cursor, f"SHOW TABLES FROM {database}"), table
        expect([row[0] for row in rows(cursor, f"SHOW COLUMNS FROM {database}.{table}")], columns)
        listed = "SELECT column_name FROM information_schema.columns WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position"
        expect([name for (name,) in rows(cursor, listed, (database, table))], columns)
    use(connection, "%s")


def with_sqlalchemy():
    import warnings

    import sqlalchemy as sa

    warnings.simplefilter("error", sa.exc.SAWarning)  # which is how it reports what it cannot parse
    engine = sa.create_engine(f"mysql+pymysql://root@{host}:{port}/shop")
    inspector, metadata = sa.inspect(engine), sa.MetaData()
    for (database, table), columns in TABLES.items():
        assert database in inspector.get_schema_names(), database
        metadata.reflect(engine, schema=database)
        expect(metadata.tables[f"{database}.{table}"].columns.keys(), columns)
    assert inspector.has_table("orders") and not inspector.has_table("missing")
    customers, orders, hashes = (metadata.tables[f"{database}.{table}"] for database, table in list(TABLES)[:3])
    expect([column.name for column in orders.primary_key], ["customer", "id"])
    expect([column.type.python_type for column in (*hashes.columns, orders.c.placed)], [str, str, str, datetime.datetime])
    query = (
        sa.select(customers.c.name, sa.func.sum(orders.c.total), hashes.c.value)
        .join(orders, orders.c.customer == customers.c._id)
        .join(hashes, (hashes.c.key == sa.func.concat("customer:", customers.c._id)) & (hashes.c.field == "plan"))
        .group_by(customers.c.name, hashes.c.value)
        .order_by(customers.c.name)
    )
    with engine.connect() as connection:
        expect([tuple(row) for row in connection.execute(query)], JOINED)


def with_odbc():
    import pyodbc

    driver = os.environ.get("ODBC_DRIVER", "MariaDB Unicode")
    connection = pyodbc.connect(f"DRIVER={{{driver}}};SERVER={host};PORT={port};UID=root;DATABASE=shop")
    cursor = connection.cursor()
    for (database, table), columns in TABLES.items():
        assert table in [row.table_name for row in cursor.tables(catalog=database).fetchall()], table
        expect([row.column_name for row in cursor.columns(table=table, catalog=database).fetchall()], columns)
    expect([row.data_type for row in cursor.columns(table="orders").fetchall()], [pyodbc.SQL_INTEGER] * 2 + [pyodbc.SQL_TYPE_TIMESTAMP, pyodbc.SQL_DOUBLE])
    expect([row.column_name for row in cursor.primaryKeys("orders").fetchall()], ["customer", "id"])
    expect([row.column_name for row in cursor.statistics("orders").fetchall()], ["customer", "id"])
    expect(cursor.foreignKeys(foreignTable="orders").fetchall(), [])
    use(connection, "?")


{"pymysql": with_pymysql, "sqlalchemy": with_sqlalchemy, "odbc": with_odbc}[client]()
print("passed")
