# Makes what a page's examples take for granted, and checks what they have copied. TestExamples runs it.
set -euo pipefail

same() { diff <(echo "$1") <(echo "$2"); }
zipcodes() { printf 'zip_code,city\n00501,Holtsville\n' >zipcodes.csv; }
reports() { mkdir reports && echo 'an invoice' >reports/march.txt; }
into() { stele import - --into "$1" --format jsonl <<<"$2"; }
shop() { stele sql "CREATE DATABASE shop; USE shop; ${1:-}"; }
memcached() { printf '%b\r\nquit\r\n' "$2" | nc "$1" 11211; }
hbase_table() { curl -fsS -X PUT "$1:8080/$2/schema" -H 'Content-Type: application/json' -d "{\"ColumnSchema\": [$3]}"; }

case $1 in
'before README.md') zipcodes ;;
'before docs/import.md')
	zipcodes; reports; shop
	echo '{"kind": "login"}' | gzip >events.jsonl.gz
	;;
'before docs/security.md')
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db.example \
		-addext subjectAltName=DNS:db.example -keyout key.pem -out cert.pem
	;;
'before docs/sql-shell.md') echo 'SELECT 1 AS one;' >report.sql ;;
'after docs/sql-shell.md') same "$(cat report.csv)" $'one\n1' ;;
'before docs/sql.md')
	into mongo_shop.orders '{"customer": 1, "total": 5}'
	shop 'CREATE TABLE posts (id INT PRIMARY KEY, title TEXT, body TEXT, url TEXT);
		CREATE TABLE events (id INT PRIMARY KEY, happened_at DATETIME);
		CREATE DATABASE crm; CREATE TABLE crm.customers (id INT PRIMARY KEY, name TEXT)'
	mysql -h old-server -u root -e "CREATE DATABASE library; USE library;
		CREATE TABLE books (id INT PRIMARY KEY, title VARCHAR(50)); INSERT INTO books VALUES (1, 'Emma')"
	;;
'after docs/sql.md') same "$(stele export library.books)" $'id,title\n1,Emma' ;;
'before docs/sql-models/collections.md')
	shop; reports; stele import reports --into mongo_docs.fs
	into mongo_shop.orders '{"_id": 1042, "customer": "ada", "total": 5, "status": "new", "placed": {"$date": "2026-02-01T00:00:00Z"}}'
	into mongo_shop.customers '{"_id": {"$oid": "665f1c2e9b1e8a3d4c5b6a79"}, "address": {"city": "Oslo"}}'
	;;
'before docs/sql-models/hbase.md') shop; hbase_table 127.0.0.1 users '{"name": "d"}' ;;
'before docs/sql-models/redis.md')
	shop "CREATE TABLE customers (email VARCHAR(50) PRIMARY KEY); INSERT INTO customers VALUES ('ada@shop.example')"
	into mongo_shop.users '{"_id": 1, "name": "Ada"}'
	;;
'before docs/sql-models/riak.md') shop; stele bucket-type create carts; stele bucket-type activate carts ;;
'before docs/sql-models/'*) shop ;;

'before docs/compatibility/mongodb.md')
	mongoimport --uri mongodb://old-server/shop --collection orders <<<'{"_id": 1}'
	echo '{"_id": 2}' >orders.jsonl
	;;
'after docs/compatibility/mongodb.md') same "$(stele export mongo_shop.orders --format csv)" $'_id\n1\n2' ;;
'before docs/compatibility/cassandra.md')
	cqlsh old-server -e "CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TABLE shop.orders (id int PRIMARY KEY, item text); INSERT INTO shop.orders (id, item) VALUES (1, 'pen')"
	;;
'after docs/compatibility/cassandra.md') same "$(stele export shop.orders)" $'id,item\n1,pen' ;;
'before docs/compatibility/redis.md') redis-cli -h old-server set old 1 ;;
'after docs/compatibility/redis.md') same "$(redis-cli get old) $(redis-cli -h old-server zscore scores ada)" '1 42' ;;
'before docs/compatibility/memcached.md')
	memcached old-server 'set a%b/é 7 0 5\r\n\r\nEND\r\nset brief 0 9000 0\r\n'
	;;
'after docs/compatibility/memcached.md')
	same "$(memcached 127.0.0.1 'get a%b/é brief')" "$(memcached old-server 'get a%b/é brief')"
	[[ $(memcached 127.0.0.1 'mg brief t') == 'HD t'[89]???$'\r' ]]
	;;
'before docs/compatibility/hbase.md')
	hbase_table old-server orders '{"name": "d", "VERSIONS": "3"}'
	python3 -c 'import happybase
orders = happybase.Connection("old-server").table("orders")
for time in 1, 2:
    with orders.batch(timestamp=time) as batch:
        for n in range(701):
            batch.put(b"\xff%d" % (n % 9), {f"d:{n}": bytes([time, 255])})'
	;;
'after docs/compatibility/hbase.md')
	cells() { curl -fsS -H 'Accept: application/json' "$1:8080/orders/*?maxversions=3" | grep -Eo '"(key|column|\$)":"[^"]*"|"timestamp":[0-9]+'; }
	same "$(cells 127.0.0.1)" "$(cells old-server)"; same "$(cells 127.0.0.1 | grep -c timestamp)" 1402
	;;
'before docs/compatibility/riak.md')
	curl -fsS -X PUT 'old-server:8098/buckets/orders/keys/a%2Fb%20c+d' -d pen -H 'Content-Type: text/x-order' \
		-H 'X-Riak-Meta-By: ada' -H 'X-Riak-Index-day_int: 1, 2' -H 'Link: </buckets/people/keys/ada>; riaktag="buyer"'
	;;
'after docs/compatibility/riak.md')
	object() { curl -fsSi "$1:8098/buckets/orders/keys/a%2Fb%20c+d" | grep -Eiv '^(date|etag|last-modified|x-riak-vclock):'; }
	copied=$(object 127.0.0.1)
	same "$copied" "$(object old-server)"
	;;
esac
