package mongobench

import (
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Sort loads at least size bytes of documents, and reads them all back in the order of a field
// that has no index.
func Sort(addr string, size int) error {
	u := newUsers("unsorted", size/(fieldCount*fieldBytes))
	if err := u.ensure(addr); err != nil {
		return err
	}
	c, err := dial(addr)
	if err != nil {
		return err
	}
	last := ""
	err = c.query(aggregate(u.collection, doc("$sort", doc("field3", 1))), u.collection, u.count, func(_ int, result bson.Raw) bool {
		before := last
		last, _ = result.Lookup("field3").StringValueOK()
		return len(last) == fieldBytes && before <= last
	})
	return errors.Join(err, c.Close())
}
