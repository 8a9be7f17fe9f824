"""Logs in over TLS with each protocol's driver. The ports, the password and the certificates come from the environment."""

import os
import ssl
import urllib.error
import urllib.request

import bmemcached
import happybase
import pymemcache
import pymongo
import pymysql
import redis
from cassandra import Unauthorized
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import Cluster, NoHostAvailable
from thriftpy2.transport import TSSLSocket

HOST, PASSWORD, CA = "127.0.0.1", os.environ["PASSWORD"], os.environ["CA"]
tls = ssl.create_default_context(cafile=CA)


def port(name):
    return int(os.environ[name])


def refused(kind, text, call):
    try:
        call()
    except kind as error:
        assert text in repr(error) + str(error), error
    else:
        raise AssertionError(f"not refused: {text}")


def mongo(password, **options):
    return pymongo.MongoClient(HOST, port("mongo"), username="app", password=password, tlsCAFile=CA, **options)


for options in [{"authMechanism": "SCRAM-SHA-1"}, {"authSource": "shop"}, {}]:
    with mongo(PASSWORD, **options) as client, client.start_session() as session:
        session.with_transaction(lambda s: client.shop.python.replace_one({}, {"n": 1}, upsert=True, session=s))
        assert client.list_database_names() == ["shop"]
        refused(pymongo.errors.OperationFailure, "not authorized", client.other.c.find_one)
with mongo("wrong") as client:
    refused(pymongo.errors.OperationFailure, "Authentication failed", client.shop.python.find_one)


def cql(password):
    return Cluster([HOST], port("cql"), auth_provider=PlainTextAuthProvider("app", password), ssl_context=tls)


with cql(PASSWORD) as cluster:
    session, replication = cluster.connect(), "WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
    session.execute(f"CREATE KEYSPACE shop {replication}")
    session.execute("CREATE TABLE shop.t (k int PRIMARY KEY)")
    session.execute(session.prepare("INSERT INTO shop.t (k) VALUES (?)"), [1])
    assert list(cluster.metadata.keyspaces["shop"].tables) == ["t"]
    refused(Unauthorized, "no admin grant", lambda: session.execute(f"CREATE KEYSPACE other {replication}"))
refused(NoHostAvailable, "AuthenticationFailed", cql("wrong").connect)


def sql(password):
    return pymysql.connect(host=HOST, port=port("sql"), user="app", password=password.encode(), ssl=tls).cursor()


for cursor in [sql(PASSWORD), sql(PASSWORD)]:  # the second needs only the scramble
    assert cursor.execute("SELECT k FROM shop.t JOIN mongo_shop.python ON n = k") == 1
    refused(pymysql.err.OperationalError, "1142", lambda: cursor.execute("SELECT * FROM redis_1.strings"))
refused(pymysql.err.OperationalError, "1045", lambda: sql("wrong"))


def keys(password, **options):
    return redis.Redis(HOST, port("redis"), username="app", password=password, ssl=True, ssl_ca_certs=CA, retry=None, **options)


for protocol in [2, 3]:
    assert keys(PASSWORD, protocol=protocol).set("by", "python")
refused(redis.exceptions.NoPermissionError, "read:redis_1", lambda: keys(PASSWORD, db=1).get("by"))
refused(redis.exceptions.AuthenticationError, "invalid username-password", keys("wrong").ping)

cache = bmemcached.Client([f"{HOST}:{port('memcached')}"], "app", PASSWORD, tls_context=tls)
assert cache.set("by", "python") and cache.get("by") == "python"
text = pymemcache.Client((HOST, port("memcached")), tls_context=tls, default_noreply=False)
assert text.set("login", f"app {PASSWORD}".encode()) and text.get("by") == b"python"

# happybase has no option for TLS, so it is given the socket.
happybase.connection.TSocket = lambda **where: TSSLSocket(**where, cafile=CA, certfile=os.environ["CERT"], keyfile=os.environ["KEY"])
hbase = happybase.Connection(HOST, port("hbase"))
hbase.create_table("shop", {"a": {}})
hbase.table("shop").put("r", {"a:by": "python"})
refused(Exception, "AccessDeniedException", lambda: hbase.create_table("other", {"a": {}}))

gateway, passwords = f"https://{HOST}:{port('hbase_rest')}/", urllib.request.HTTPPasswordMgrWithDefaultRealm()
passwords.add_password(None, gateway, "app", PASSWORD)
rest = urllib.request.build_opener(urllib.request.HTTPSHandler(context=tls), urllib.request.HTTPBasicAuthHandler(passwords))
assert rest.open(urllib.request.Request(gateway + "shop/r/a:by", headers={"Accept": "application/octet-stream"})).read() == b"python"
refused(urllib.error.HTTPError, "403", lambda: rest.open(gateway + "other/r"))
print("passed")
