"""Uses a memcached server through a text client and a binary one. It leaves one key, `left`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import bmemcached
from pymemcache import serde
from pymemcache.client.base import Client, PooledClient
from pymemcache.exceptions import MemcacheServerError

address = sys.argv[1]

text = Client(address, serde=serde.pickle_serde)
text.set("profile", {"name": "Ada", "tags": [1, 2]}, expire=60)
assert text.get("profile") == {"name": "Ada", "tags": [1, 2]}
pages = {f"page:{n}": "x" * n for n in range(500)}
assert text.set_many(pages) == []
assert text.get_many([*pages, "absent"]) == pages
value, token = text.gets("profile")
assert text.cas("profile", "renamed", token) is True
assert text.cas("profile", "lost", token) is False
assert text.cas("absent", "lost", token) is None
assert text.add("profile", "again", noreply=False) is False
assert text.touch("profile", -1, noreply=False) and text.get("profile") is None
text.delete_many(list(pages))
assert text.stats()[b"curr_items"] == 0
assert text.stats("settings")[b"cas_enabled"]
try:
    text.set("huge", b"x" * (2 << 20), noreply=False)
    raise AssertionError("a value of 2 MiB was stored")
except MemcacheServerError:
    pass

pool = PooledClient(address)
pool.set("hits", 0, noreply=False)
with ThreadPoolExecutor(8) as threads:
    assert sorted(threads.map(lambda _: pool.incr("hits", 1), range(200))) == list(range(1, 201))

binary = bmemcached.Client([address])
assert binary.set_multi(pages) == []
assert binary.get_multi([*pages, "absent"]) == pages
assert binary.incr("hits", 5) == 205
assert binary.set("list", [1, 2, 3])
value, token = binary.gets("list")
assert value == [1, 2, 3] and binary.cas("list", [4], token) and not binary.cas("list", [5], token)
assert binary.flush_all() and text.get("hits") is None
assert binary.set("left", "behind")
