package pipeline

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/spill"
)

const (
	// firstLoadProbes is how many queries by index a joiner makes before it first tries a table.
	firstLoadProbes = 256
	// docsPerProbe is about how many documents can be loaded in the time of one query.
	docsPerProbe = 8
	// maxTableRows is how many rows a table gives for a key before an index that finds fewer is asked.
	maxTableRows = 32
	// joinEntryBytes is what the table costs for each document and for each key.
	joinEntryBytes = 48
	joinChunkBytes = 64 << 10
)

// joiner finds the documents of a collection that have one of some values at a path.
// It asks an index if there is one, and loads the collection into a hash table if there is
// none, or once the queries made have cost as much as loading would.
type joiner struct {
	*compiler // of the foreign pipeline
	path      string
	// filter is a further condition, which depends on no input document.
	filter bson.Doc
	// stages is what the documents go through. A query can do the work of the first few, which
	// leaves pushed.stages, and narrows says whether it then reads fewer documents.
	stages     []*stage
	equalities []string
	pushed     Pipeline
	narrows    bool

	probes, nextLoad int64
	table            *joinTable
	// effort has documents loaded only if no index serves path.
	effort JoinEffort
	found  listed
	docs   []bson.Doc
	rows   []int32
	buf    []byte
}

// follow sets the stages that documents go through, and the paths which those equate with a key.
func (j *joiner) follow(stages []*stage, equalities []string) {
	j.stages, j.equalities, j.pushed.stages = stages, equalities, stages
	j.pushed.pushDown()
}

// find returns what the stages make of the documents that match any of keys. It lasts until the next call.
func (j *joiner) find(keys []bson.Value) (Stream, error) {
	if j.table == nil && j.probes >= j.nextLoad {
		if err := j.considerTable(); err != nil {
			return nil, err
		}
	}
	if j.table != nil && j.readTable(keys) {
		return chain(&j.found, j.stages), nil
	}
	j.probes++
	q, stages := Query{}, j.stages
	if j.narrows {
		q, stages = j.pushed.query, j.pushed.stages
	}
	q.Filter = conjunction(j.keyFilter(keys), j.filter, q.Filter)
	found, err := j.compiler.find(q)
	if err != nil {
		return nil, err
	}
	return chain(found, stages), nil
}

// readTable sets found, unless a query would do better.
func (j *joiner) readTable(keys []bson.Value) bool {
	j.rows = j.rows[:0]
	for _, key := range keys {
		j.buf = bson.AppendKey(j.buf[:0], key, j.Env.Collator)
		for at := j.table.last[string(j.buf)]; at > 0; at = j.table.links[at-1].previous {
			if j.rows = append(j.rows, j.table.links[at-1].row); j.narrows && len(j.rows) > maxTableRows*len(keys) {
				return false
			}
		}
		if len(j.rows) > 2*len(j.table.docs) { // keys that repeat must not multiply the rows
			slices.Sort(j.rows)
			j.rows = slices.Compact(j.rows)
		}
	}
	slices.Sort(j.rows)
	j.docs = j.docs[:0]
	for _, row := range slices.Compact(j.rows) {
		j.docs = append(j.docs, j.table.docs[row])
	}
	j.found = j.docs
	j.effort.Sought, j.effort.Found = j.effort.Sought+int64(len(keys)), j.effort.Found+int64(len(j.docs))
	return true
}

// keyFilter returns the filter for path being equal to any of keys.
func (j *joiner) keyFilter(keys []bson.Value) bson.Doc {
	isRegex := func(v bson.Value) bool { return v.Type == bson.TypeRegex }
	switch {
	case len(keys) == 1 && !isRegex(keys[0]) && !isObject(keys[0]):
		b := bson.NewBuilder(nil)
		b.Add(j.path, keys[0])
		return b.Doc()
	case !slices.ContainsFunc(keys, isRegex) && !slices.ContainsFunc(keys, isOperator):
		return bson.D(j.path, bson.D("$in", keys))
	}
	clauses := make([]bson.Doc, len(keys))
	for i, key := range keys {
		clauses[i] = bson.D(j.path, bson.D("$eq", key))
	}
	return bson.D("$or", clauses)
}

func (j *joiner) considerTable() error {
	limit := j.probes * docsPerProbe
	if j.probes == 0 {
		indexes, err := j.Store.Indexes(j.ns)
		if err != nil {
			return err
		}
		served := slices.ContainsFunc(indexes, func(ix Index) bool { return ix.serves(j.path) })
		if j.narrows = slices.ContainsFunc(indexes, j.narrowsBy); served {
			j.nextLoad = firstLoadProbes
			return nil
		}
		limit = math.MaxInt32
	}
	table := &joinTable{memory: budget{Grant: j.Pool.NewGrant(true)}, last: map[string]int32{}}
	err := j.load(table, limit)
	if err == nil {
		if j.table = table; j.probes == 0 && !j.narrows {
			j.effort.Path, j.effort.Loaded = j.path, int64(len(table.docs))
		}
		return nil
	}
	table.memory.Set(0)
	switch err {
	case errTooMany:
		j.nextLoad = 4 * j.probes
	case spill.ErrMemory:
		j.nextLoad = math.MaxInt64
	default:
		return err
	}
	return nil
}

func (ix Index) serves(path string) bool {
	leading, kind := ix.Key.First()
	return leading == path && !ix.Partial && (kind.IsNumber() || kind.Text() == "hashed") && (!ix.OtherCollation || path == "_id")
}

// narrowsBy reports whether ix lets a query read fewer documents than all that have a key.
func (j *joiner) narrowsBy(ix Index) bool {
	if slices.ContainsFunc(j.equalities, func(path string) bool { return path != j.path && ix.serves(path) }) {
		return true
	}
	if q := j.pushed.query; ix.serves(j.path) && q.Limit > 0 && q.Sort.IsEmpty() {
		return true
	}
	var reads fieldSet
	for _, s := range j.stages[:len(j.stages)-len(j.pushed.stages)] {
		reads.add(s.reads.names, false)
	}
	paths := fieldNames(ix.Key)
	isRead := func(path string) bool { return path != j.path && slices.Contains(reads.names, topField(path)) }
	return len(paths) > 1 && ix.serves(paths[0]) && (paths[0] == j.path && isRead(paths[1]) || paths[1] == j.path && isRead(paths[0]))
}

var errTooMany = errors.New("the collection is too large to be worth loading yet")

func (j *joiner) load(t *joinTable, limit int64) error {
	isNull, err := match.Compile(bson.D(j.path, nil), j.Env)
	if err != nil {
		return err
	}
	all, err := j.compiler.find(Query{Filter: j.filter})
	if err != nil {
		return err
	}
	defer all.Close()
	var keys []bson.Value
	return Drain(all, func(doc bson.Doc) error {
		if int64(len(t.docs)) >= limit {
			return errTooMany
		}
		keys = appendMatchKeys(keys[:0], bson.Document(doc), j.path)
		if null, err := isNull.Matches(doc); err != nil {
			return err
		} else if null {
			keys = append(keys, bson.Null)
		}
		size := len(doc) + joinEntryBytes
		for _, key := range keys {
			j.buf = bson.AppendKey(j.buf[:0], key, j.Env.Collator)
			t.links = append(t.links, joinLink{int32(len(t.docs)), t.last[string(j.buf)]})
			t.last[string(j.buf)] = int32(len(t.links))
			size += len(j.buf) + joinEntryBytes
		}
		if !t.memory.spend(size) {
			return spill.ErrMemory
		}
		t.keep(doc)
		return nil
	})
}

// appendMatchKeys appends the values that a filter on path would find equal to v.
func appendMatchKeys(dst []bson.Value, v bson.Value, path string) []bson.Value {
	name, rest, _ := strings.Cut(path, ".")
	switch {
	case v.IsMissing():
	case path == "":
		if dst = append(dst, v); isArray(v) {
			dst = appendAtPath(dst, v, "")
		}
	case isObject(v):
		dst = appendMatchKeys(dst, v.Doc().Get(name), rest)
	case isArray(v):
		for position, element := range v.Doc().All() {
			if isObject(element) {
				dst = appendMatchKeys(dst, element, path)
			}
			if position == name && rest == "" {
				dst = append(dst, element)
			} else if position == name {
				dst = appendMatchKeys(dst, element, rest)
			}
		}
	}
	return dst
}

func (j *joiner) close() {
	if j.table != nil {
		j.table.memory.Set(0)
	}
	if j.effort.Loaded > 0 {
		j.Store.Joined(j.ns, j.effort)
		j.effort = JoinEffort{}
	}
}

// joinTable is a collection in memory, with a chain of rows for each key.
type joinTable struct {
	memory budget
	docs   []bson.Doc
	chunk  []byte
	last   map[string]int32 // positions in links count from 1
	links  []joinLink
}

type joinLink struct{ row, previous int32 }

func (t *joinTable) keep(doc bson.Doc) {
	if cap(t.chunk)-len(t.chunk) < len(doc) {
		t.chunk = make([]byte, 0, max(len(doc), min(2*cap(t.chunk), joinChunkBytes)))
	}
	start := len(t.chunk)
	t.chunk = append(t.chunk, doc...)
	t.docs = append(t.docs, t.chunk[start:])
}

// joining is a mapped stream that owns a joiner.
type joining struct {
	mapped
	joiner *joiner
}

func (j *joining) Close() {
	j.joiner.close()
	j.mapped.Close()
}
