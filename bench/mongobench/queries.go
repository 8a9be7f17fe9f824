package mongobench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/bench/harness"
)

const (
	ordersPerCustomer = 10
	categories        = 100
	vocabulary        = 100_000
	wordsPerOrder     = 6
	nearest           = 10
	// The join takes one order in this many.
	joinedShare = 20
)

// order is a document of the query workloads. It follows from its number, so replies can be checked.
type order struct {
	customer, category, amount int
	words                      [wordsPerOrder]int
	longitude, latitude        float64
}

// word spells a number in consonants, which no stemmer shortens and no stop list has.
func word(n int) string {
	const letters = "bcfghjkmpqrtvwxz"
	spelled := []byte("k")
	for ; n > 0; n /= len(letters) {
		spelled = append(spelled, letters[n%len(letters)])
	}
	return string(spelled) + "q"
}

func (o *order) point() bson.D {
	return doc("type", "Point", "coordinates", []float64{o.longitude, o.latitude})
}

type shop struct {
	orders, customers dataset
	all               []order
	byCustomer        []int // how many orders each has
	byWord            [vocabulary]int
	amounts           [categories]int
}

func newShop(count int) *shop {
	random := rand.New(rand.NewPCG(2, 2))
	s := &shop{all: make([]order, count), byCustomer: make([]int, count/ordersPerCustomer)}
	for i := range s.all {
		o := &s.all[i]
		o.customer, o.category, o.amount = random.IntN(len(s.byCustomer)), i%categories, random.IntN(1_000_000)
		o.longitude, o.latitude = 20*random.Float64(), 40+20*random.Float64()
		for w := range o.words {
			if o.words[w] = random.IntN(vocabulary); !slices.Contains(o.words[:w], o.words[w]) {
				s.byWord[o.words[w]]++
			}
		}
		s.byCustomer[o.customer]++
		s.amounts[o.category] += o.amount
	}
	generated := func(collection string, count int, document func(i int) bson.D) dataset {
		return dataset{collection: collection, count: count, documents: func() func([]byte, int) []byte {
			return func(dst []byte, i int) []byte { return append(dst, marshal(document(i))...) }
		}}
	}
	s.customers = generated("customers", len(s.byCustomer), func(i int) bson.D { return doc("_id", i, "name", word(i)) })
	s.orders = generated("orders", count, func(i int) bson.D {
		o := &s.all[i]
		var words []string
		for _, w := range o.words {
			words = append(words, word(w))
		}
		return doc("_id", i, "customer", o.customer, "category", o.category, "amount", o.amount,
			"note", strings.Join(words, " "), "place", o.point())
	})
	return s
}

func createIndex(field string, kind any) message {
	return command("createIndexes", "orders", "indexes", []any{doc("key", doc(field, kind), "name", field)})
}

// workload runs a query on the orders, after the given commands.
func (s *shop) workload(name string, connections int, query func(*conn) error, setup ...message) harness.Workload {
	return harness.Workload{
		Name: name, Connections: connections,
		Prepare: func(addr string) error {
			for _, d := range []*dataset{&s.orders, &s.customers} {
				if err := d.ensure(addr); err != nil {
					return err
				}
			}
			_, err := run(addr, setup...)
			return err
		},
		Connect: connecting(func(c *conn, _ int) func() (int, error) {
			return func() (int, error) { return 1, query(c) }
		}),
	}
}

// Queries returns the workloads on secondary indexes and pipelines.
func Queries(documents int) []harness.Workload {
	s := newShop(documents)
	return []harness.Workload{
		s.workload("index-read", connections, s.findByCustomer, createIndex("customer", 1)),
		s.workload("index-build", 1, buildIndex),
		s.workload("group", 1, s.group),
		s.workload("lookup", 1, s.lookup),
		s.workload("text", connections, s.searchText, createIndex("note", "text")),
		s.workload("near", connections, s.findNear, createIndex("place", "2dsphere")),
	}
}

// orderOf returns the order that a result claims to be.
func (s *shop) orderOf(result bson.Raw) *order {
	return &s.all[min(max(integer(result, "_id"), 0), len(s.all)-1)]
}

func (s *shop) findByCustomer(c *conn) error {
	customer := rand.IntN(len(s.byCustomer))
	m := command("find", "orders", "filter", doc("customer", customer))
	return c.query(m, "orders", s.byCustomer[customer], func(_ int, result bson.Raw) bool {
		return s.orderOf(result).customer == customer
	})
}

func buildIndex(c *conn) error {
	reply, err := c.call(createIndex("amount", 1))
	if err != nil {
		return err
	}
	if integer(reply, "numIndexesAfter") != integer(reply, "numIndexesBefore")+1 {
		return unexpected(reply)
	}
	_, err = c.call(command("dropIndexes", "orders", "index", "amount"))
	return err
}

func aggregate(collection string, stages ...any) message {
	return command("aggregate", collection, "pipeline", stages, "cursor", doc(), "allowDiskUse", true)
}

func (s *shop) group(c *conn) error {
	m := aggregate("orders", doc("$group", doc("_id", "$category", "total", doc("$sum", "$amount"))), doc("$sort", doc("_id", 1)))
	return c.query(m, "orders", categories, func(i int, result bson.Raw) bool { return integer(result, "total") == s.amounts[i] })
}

func (s *shop) lookup(c *conn) error {
	joined := len(s.all) / joinedShare
	m := aggregate("orders",
		doc("$match", doc("_id", doc("$lt", joined))),
		doc("$lookup", doc("from", "customers", "localField", "customer", "foreignField", "_id", "as", "buyer")))
	return c.query(m, "orders", joined, func(_ int, result bson.Raw) bool {
		return integer(result, "buyer", "0", "_id") == s.orderOf(result).customer
	})
}

func (s *shop) searchText(c *conn) error {
	w := rand.IntN(vocabulary)
	m := command("find", "orders", "filter", doc("$text", doc("$search", word(w))))
	return c.query(m, "orders", s.byWord[w], func(_ int, result bson.Raw) bool {
		return slices.Contains(s.orderOf(result).words[:], w)
	})
}

// findNear searches around an order, which must come first, and the others ever farther from it.
func (s *shop) findNear(c *conn) error {
	center, last := &s.all[rand.IntN(len(s.all))], 0.0
	m := command("find", "orders", "filter", doc("place", doc("$near", doc("$geometry", center.point()))), "limit", nearest)
	return c.query(m, "orders", nearest, func(i int, result bson.Raw) bool {
		const rounding = 1e-6
		before := last
		last = haversine(center, s.orderOf(result))
		return last >= before*(1-rounding) && (i == 0) == (last == 0)
	})
}

// haversine grows with the distance between two orders.
func haversine(a, b *order) float64 {
	const radian = math.Pi / 180
	across, along := math.Sin((a.longitude-b.longitude)*radian/2), math.Sin((a.latitude-b.latitude)*radian/2)
	return along*along + math.Cos(a.latitude*radian)*math.Cos(b.latitude*radian)*across*across
}
