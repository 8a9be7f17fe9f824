"""A staff directory on Cassandra's Python driver and its object mapper. Arguments: host, port."""

import datetime
import decimal
import os
import sys
import time
import uuid

from cassandra import InvalidRequest
from cassandra.cluster import Cluster
from cassandra.concurrent import execute_concurrent_with_args
from cassandra.cqlengine import columns, connection, management
from cassandra.cqlengine.models import Model
from cassandra.cqlengine.query import BatchQuery, LWTException
from cassandra.cqlengine.usertype import UserType
from cassandra.query import UNSET_VALUE, BatchStatement

os.environ["CQLENG_ALLOW_SCHEMA_MANAGEMENT"] = "1"
FIRST_DAY = datetime.datetime(2020, 1, 1)


def check(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def raises(error, action):
    try:
        action()
    except error:
        return
    raise AssertionError(f"want {error}")


class Address(UserType):
    city = columns.Text()
    floor = columns.Integer()


class Employee(Model):
    __keyspace__ = "staff"
    department = columns.Text(partition_key=True)
    joined = columns.DateTime(primary_key=True, clustering_order="DESC")
    id = columns.UUID(primary_key=True, default=uuid.uuid4)
    manager = columns.Text(static=True)
    name = columns.Text(index=True)
    salary = columns.Decimal()
    office = columns.UserDefinedType(Address)
    skills = columns.Set(columns.Text)
    reviews = columns.List(columns.Integer)
    phones = columns.Map(columns.Text, columns.Text)


class Headcount(Model):
    __keyspace__ = "staff"
    department = columns.Text(primary_key=True)
    people = columns.Counter()


def use_the_mapper(session):
    connection.register_connection("default", session=session, default=True)
    management.create_keyspace_simple("staff", 1)
    for model in (Employee, Headcount, Employee):  # the second time, it finds nothing to change
        management.sync_table(model)

    with BatchQuery() as batch:
        for day, name in enumerate(["Ada", "Ben", "Cy"]):
            Employee.batch(batch).create(
                department="ops", joined=FIRST_DAY + datetime.timedelta(day), name=name, manager="Zoe",
                salary=decimal.Decimal("100.50"), office=Address(city="Oslo", floor=day), skills={"sql"}, reviews=[3],
            )
    Headcount.objects(department="ops").update(people=3)
    check([e.name for e in Employee.objects(department="ops").limit(2)], ["Cy", "Ben"])
    check(Employee.objects(department="ops", joined__gt=FIRST_DAY).count(), 2)

    ada = Employee.objects(department="ops").order_by("joined").first()
    ada.skills.add("go")
    ada.reviews = [1] + ada.reviews + [5]
    ada.phones["desk"] = "12"
    ada.save()
    ada = Employee.get(name="Ada")
    check((ada.skills, ada.reviews, ada.phones, ada.office.city), ({"go", "sql"}, [1, 3, 5], {"desk": "12"}, "Oslo"))

    raises(LWTException, lambda: Employee.get(name="Ben").iff(salary=1).update(salary=2))
    Employee.get(name="Ben").iff(salary=decimal.Decimal("100.50")).update(salary=120)
    check(Employee.get(name="Ben").salary, 120)
    ada.delete()
    Headcount.objects(department="ops").update(people=-1)
    check((Headcount.get(department="ops").people, Employee.objects.count()), (2, 2))


def use_the_driver(session):
    session.set_keyspace("staff")
    session.execute("CREATE TABLE badge (door int, n int, who text, PRIMARY KEY (door, n))")
    swipe = session.prepare("INSERT INTO badge (door, n, who) VALUES (?, ?, ?) USING TTL 3600")
    execute_concurrent_with_args(session, swipe, [(1, n, f"p{n}") for n in range(5100)])
    batch = BatchStatement()
    batch.add(swipe, (1, 0, UNSET_VALUE))
    batch.add("DELETE FROM badge WHERE door = %s AND n >= %s", (1, 5050))
    session.execute(batch)
    swipes = session.execute("SELECT who FROM badge WHERE door = 1")
    check((len(swipes.current_rows), swipes.has_more_pages), (5000, True))
    check([row.who for row in swipes], [f"p{n}" for n in range(5050)])
    raises(InvalidRequest, lambda: session.execute("SELECT * FROM badge WHERE who = 'p1'"))


def main(host, port):
    with Cluster([host], port) as cluster, Cluster([host], port) as bystander:
        bystander.connect()
        use_the_mapper(cluster.connect())
        use_the_driver(cluster.connect())
        check(cluster.protocol_version, 5)
        # Only an event can tell the other client of the table.
        while "badge" not in getattr(bystander.metadata.keyspaces.get("staff"), "tables", ()):
            time.sleep(0.1)
        assert "CLUSTERING ORDER BY (joined DESC, id ASC)" in cluster.metadata.keyspaces["staff"].export_as_string()
    print("passed")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
