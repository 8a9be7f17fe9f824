"""Counts through several nodes with the Python driver's default settings. Arguments: host, port of one.

For each line of input it adds to some counters, and prints the nodes that it knows and the total.
"""

import sys

from cassandra.cluster import Cluster

with Cluster([sys.argv[1]], port=int(sys.argv[2])) as cluster:
    session = cluster.connect(wait_for_all_pools=True)
    session.execute("CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
    created = session.execute("CREATE TABLE k.counts (id int PRIMARY KEY, n counter)")
    assert created.response_future.is_schema_agreed
    add = session.prepare("UPDATE k.counts SET n = n + 1 WHERE id = ?")
    read = session.prepare("SELECT n FROM k.counts WHERE id = ?")
    nodes = len(cluster.metadata.all_hosts())
    for _ in sys.stdin:
        for key in range(20):
            session.execute(add, [key])
        print(nodes, sum(session.execute(read, [key]).one().n for key in range(20)), flush=True)
