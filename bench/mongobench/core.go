package mongobench

import (
	"bytes"
	cryptorand "crypto/rand"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/bench/harness"
)

const (
	fieldCount = 10
	fieldBytes = 100
	scanLength = 50
	zipfDraws  = 1 << 21
	// idHole stands for an _id in a message. Its digits are overwritten with a document's number.
	idHole = "user0000000000"
	// UsersTable is the core workloads' collection, in SQL.
	UsersTable = "mongo_" + database + ".users"
)

var valueHole = strings.Repeat("?", fieldBytes)

func putID(id []byte, number int) {
	for at := len(id) - 1; at >= len("user"); at-- {
		id[at], number = byte('0'+number%10), number/10
	}
}

// users is YCSB's table: string keys that arrive in random order, and ten fields of random text.
type users struct {
	dataset
	template []byte  // a document of holes
	text     []byte  // what values are cut from
	popular  []int32 // the numbers of the documents to ask for
	inserted atomic.Uint32
}

func newUsers(collection string, count int) *users {
	random := rand.New(rand.NewPCG(1, 1))
	u := &users{text: make([]byte, 16<<20), popular: harness.Zipf(random, count, zipfDraws)}
	for i := range u.text {
		u.text[i] = byte(' ' + random.IntN(95))
	}
	template := doc("_id", idHole)
	for field := range fieldCount {
		template = append(template, doc(fmt.Sprint("field", field), valueHole)...)
	}
	u.template = marshal(template)
	order := random.Perm(count)
	u.dataset = dataset{collection: collection, count: count, documents: func() func([]byte, int) []byte {
		document := bytes.Clone(u.template)
		id := hole(document, idHole)
		var values [fieldCount][]byte
		for field := range values {
			values[field] = hole(document, valueHole)
			clear(values[field])
		}
		return func(dst []byte, i int) []byte {
			putID(id, order[i])
			for _, value := range values {
				u.putValue(value)
			}
			return append(dst, document...)
		}
	}}
	return u
}

func (u *users) putValue(value []byte) { copy(value, u.text[rand.IntN(len(u.text)-fieldBytes):]) }

func (u *users) pick() int { return int(u.popular[rand.IntN(len(u.popular))]) }

// unused returns a number that no document has yet. The numbers come in no order.
func (u *users) unused() int {
	const scatter = 0x9E3779B1 // odd, so no two products are equal
	return u.count + int(u.inserted.Add(1)*scatter)
}

// inserter returns a step that inserts one new document.
func (u *users) inserter(c *conn) func() (int, error) {
	head, appendDocument := command("insert", u.collection, "ordered", true), u.documents()
	idAt := bytes.Index(u.template, []byte(idHole))
	var m message
	var document []byte
	return func() (int, error) {
		document = appendDocument(document[:0], 0)
		putID(document[idAt:][:len(idHole)], u.unused())
		m = append(m[:0], head...).with("documents", document)
		return 1, c.write(m, 1)
	}
}

// finder returns a step that finds up to limit documents, from a popular one on.
func (u *users) finder(c *conn, m message, limit int) func() (int, error) {
	id, want := hole(m, idHole), []byte(idHole)
	idAt := bytes.Index(u.template, want)
	return func() (int, error) {
		first := u.pick()
		putID(id, first)
		return 1, c.query(m, u.collection, min(limit, u.count-first), func(i int, result bson.Raw) bool {
			putID(want, first+i)
			return len(result) == len(u.template) && bytes.HasPrefix(result[idAt:], want)
		})
	}
}

func (u *users) reader(c *conn, options ...any) func() (int, error) {
	find := []any{"find", u.collection, "filter", doc("_id", idHole), "limit", 1, "singleBatch", true}
	return u.finder(c, command(append(find, options...)...), 1)
}

func (u *users) scanner(c *conn) func() (int, error) {
	m := command("find", u.collection, "filter", doc("_id", doc("$gte", idHole)), "sort", doc("_id", 1), "limit", scanLength)
	return u.finder(c, m, scanLength)
}

// updater returns a step that sets one field of a popular document.
func (u *users) updater(c *conn, options ...any) func() (int, error) {
	m := command(append([]any{"update", u.collection, "ordered", true}, options...)...).
		with("updates", marshal(doc("q", doc("_id", idHole), "u", doc("$set", doc("field0", valueHole)))))
	id, field, value := hole(m, idHole), hole(m, "field0"), hole(m, valueHole)
	txnNumber := bson.Raw(m[bodyOffset:]).Lookup("txnNumber").Value
	return func() (int, error) {
		putID(id, u.pick())
		field[len(field)-1] = byte('0' + rand.IntN(fieldCount))
		u.putValue(value)
		if txnNumber != nil {
			binary.LittleEndian.PutUint64(txnNumber, binary.LittleEndian.Uint64(txnNumber)+1)
		}
		return 1, c.write(m, 1)
	}
}

func halfAndHalf(steps ...func() (int, error)) func() (int, error) {
	return func() (int, error) { return steps[rand.IntN(len(steps))]() }
}

func (u *users) workload(name string, step func(*conn) func() (int, error)) harness.Workload {
	return harness.Workload{
		Name: name, Headline: true, Connections: connections, Prepare: u.ensure,
		Connect: connecting(func(c *conn, _ int) func() (int, error) { return step(c) }),
	}
}

func (u *users) reads() harness.Workload {
	return u.workload("read", func(c *conn) func() (int, error) { return u.reader(c) })
}

// Reads returns reads by _id.
func Reads(documents int) harness.Workload { return newUsers("users", documents).reads() }

// Core returns the five headline workloads, and the update mix as drivers send it, whose peer must be a replica set.
func Core(documents int) (headline []harness.Workload, retryable harness.Workload) {
	u := newUsers("users", documents)
	mix := func(journaled bool) func(*conn) func() (int, error) {
		return func(c *conn) func() (int, error) {
			return halfAndHalf(u.reader(c), u.updater(c, "writeConcern", doc("w", 1, "j", journaled)))
		}
	}
	headline = []harness.Workload{
		u.loading(), u.reads(), u.workload("update", mix(false)), u.workload("update-journaled", mix(true)), u.workload("scan", u.scanner),
	}
	return headline, u.workload("update-default", func(c *conn) func() (int, error) {
		session := doc("id", bson.Binary{Subtype: bson.TypeBinaryUUID, Data: []byte(cryptorand.Text()[:16])})
		return halfAndHalf(u.reader(c, "lsid", session), u.updater(c, "lsid", session, "txnNumber", int64(0)))
	})
}
