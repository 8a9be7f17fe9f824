package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// checkTarget refuses a namespace that a pipeline may not write to. The codes are for a system
// collection and for an internal database.
func (c *compiler) checkTarget(s *stage, ns Namespace, system, internal errcode.Code) error {
	if err := ns.check(s.name); err != nil {
		return err
	}
	if strings.HasPrefix(ns.Collection, "system.") {
		return errcode.New(system, "Cannot %s to special collection: %s", s.name, ns.Collection)
	}
	if (ns.DB == "admin" || ns.DB == "config" || ns.DB == "local") && ns.DB != c.ns.DB {
		return errcode.New(internal, "Cannot %s to internal database: %s", s.name, ns.DB)
	}
	return nil
}

func compileOut(c *compiler, s *stage) error {
	db, name := bson.String(c.ns.DB), s.spec
	if !isString(s.spec) {
		var timeseries bson.Value
		db, name = bson.Missing, bson.Missing
		if err := s.options(16990, option{"coll", bson.TypeString, true, &name}, option{"db", bson.TypeString, true, &db},
			option{"timeseries", bson.TypeDoc, false, &timeseries}); err != nil {
			return err
		}
		if !timeseries.IsMissing() {
			return errcode.Unsupported("$out to a time series collection")
		}
	}
	target := Namespace{db.Text(), name.Text()}
	s.open = blocking(func(in Stream) (Stream, error) { return &listed{}, c.Store.Replace(target, in) })
	return c.checkTarget(s, target, 17385, 31321)
}

type merge struct {
	*compiler
	target                      Namespace
	on                          []string
	sparse                      bool // the index on the on fields is
	whenMatched, whenNotMatched string
	bindings                    []binding
	update                      func(bson.Doc) (bson.Doc, error)
}

// mergeModes gives, for each whenMatched, the whenNotMatched that it goes with.
var mergeModes = map[string][]string{
	"replace":      {"insert", "discard", "fail"},
	"merge":        {"insert", "discard", "fail"},
	"pipeline":     {"insert", "discard", "fail"},
	"keepExisting": {"insert"},
	"fail":         {"insert"},
}

func compileMerge(c *compiler, s *stage) error {
	var into, on, let, matched, notMatched bson.Value
	if isString(s.spec) {
		into = s.spec
	} else if err := s.options(errcode.TypeMismatch,
		option{"into", bson.TypeMissing, true, &into}, option{"on", bson.TypeMissing, false, &on}, option{"let", bson.TypeDoc, false, &let},
		option{"whenMatched", bson.TypeMissing, false, &matched}, option{"whenNotMatched", bson.TypeString, false, &notMatched},
	); err != nil {
		return err
	}
	m := &merge{compiler: c, whenMatched: "merge", whenNotMatched: "insert"}
	if err := cmp.Or(m.readTarget(s, into), m.readModes(matched, notMatched), m.readOn(on)); err != nil {
		return err
	}
	if isArray(matched) {
		if err := m.compileUpdate(s, let.Doc(), matched); err != nil {
			return err
		}
	} else if !let.IsMissing() {
		return errcode.New(51199, "Cannot use 'let' variables with 'whenMatched: %s' mode", m.whenMatched)
	}
	s.open = blocking(func(in Stream) (Stream, error) { return &listed{}, m.writeAll(in) })
	return m.findUniqueIndex()
}

func (m *merge) readTarget(s *stage, into bson.Value) error {
	var db, name bson.Value
	switch {
	case isString(into):
		name = into
	case !isObject(into):
		return errcode.New(51178, "$merge 'into' field must be either a string or an object, but found %s", into.Type)
	default:
		if err := readOptions("into", into.Doc(), option{"db", bson.TypeString, false, &db}, option{"coll", bson.TypeString, false, &name}); err != nil {
			return err
		}
	}
	if name.Text() == "" && !isString(s.spec) {
		code := errcode.Code(5786801)
		if isString(into) {
			code = 5786800
		}
		return errcode.New(code, "$merge 'into' field must name a collection")
	}
	m.target = Namespace{cmp.Or(db.Text(), m.ns.DB), name.Text()}
	return m.checkTarget(s, m.target, 31319, 31320)
}

func (m *merge) readModes(matched, notMatched bson.Value) error {
	switch {
	case isArray(matched):
		m.whenMatched = "pipeline"
	case isString(matched):
		if m.whenMatched = matched.Text(); mergeModes[m.whenMatched] == nil || m.whenMatched == "pipeline" {
			return errcode.New(errcode.BadValue, "Enumeration value '%s' for field 'whenMatched' is not a valid value.", m.whenMatched)
		}
	case !matched.IsMissing():
		return errcode.New(51191, "$merge 'whenMatched' field must be either a string or an array, but found %s", matched.Type)
	}
	if !notMatched.IsMissing() {
		m.whenNotMatched = notMatched.Text()
	}
	if !slices.Contains(mergeModes["merge"], m.whenNotMatched) {
		return errcode.New(errcode.BadValue, "Enumeration value '%s' for field 'whenNotMatched' is not a valid value.", m.whenNotMatched)
	}
	if !slices.Contains(mergeModes[m.whenMatched], m.whenNotMatched) {
		return errcode.New(51181, "$merge cannot combine 'whenMatched: %s' with 'whenNotMatched: %s'", m.whenMatched, m.whenNotMatched)
	}
	return nil
}

func (m *merge) readOn(on bson.Value) (err error) {
	switch {
	case on.IsMissing():
		on = bson.ArrayOf(bson.String("_id"))
	case isString(on):
		on = bson.ArrayOf(on)
	case !isArray(on):
		return errcode.New(51186, "$merge 'on' field must be either a string or an array of strings, but found %s", on.Type)
	case on.Doc().IsEmpty():
		return errcode.New(51187, "If explicitly specifying $merge 'on', must include at least one field")
	}
	if m.on, err = paths("on", on); errcode.Of(err) == errcode.TypeMismatch {
		return errcode.New(51134, "$merge 'on' array elements must be strings")
	}
	if slices.Sort(m.on); len(slices.Compact(slices.Clone(m.on))) < len(m.on) {
		return errcode.New(31465, "$merge 'on' names a field twice")
	}
	return err
}

func (m *merge) compileUpdate(s *stage, let bson.Doc, stages bson.Value) error {
	specs, err := ParseStages(stages)
	if err != nil {
		return err
	}
	root := bson.String("$$ROOT")
	if v := let.Get("new"); !v.IsMissing() && !bson.Identical(v, root) {
		return errcode.New(51273, "'let' may not define a value for the reserved 'new' variable other than '$$ROOT'")
	}
	defer m.restoreScope(m.Env.Variables)
	if m.bindings, err = m.compileLet(s, setField(nil, let, "new", root)); err != nil {
		return err
	}
	m.update, err = CompileUpdate(specs, m.Env)
	return err
}

func (m *merge) findUniqueIndex() error {
	if slices.Equal(m.on, []string{"_id"}) {
		return nil
	}
	indexes, err := m.Store.Indexes(m.target)
	for _, ix := range indexes {
		if ix.Unique && !ix.Partial && !ix.OtherCollation && slices.Equal(slices.Sorted(slices.Values(fieldNames(ix.Key))), m.on) {
			m.sparse = ix.Sparse
			return nil
		}
	}
	return cmp.Or(err, errcode.New(51183, "Cannot find index to verify that join fields will be unique"))
}

// filter returns the filter for the document of the target that doc matches.
func (m *merge) filter(doc bson.Doc) (bson.Doc, error) {
	b := bson.NewBuilder(nil)
	for _, path := range m.on {
		v := bson.Document(doc)
		for name := range strings.SplitSeq(path, ".") {
			if !isObject(v) {
				v = bson.Missing
			} else if v = v.Doc().Get(name); isArray(v) {
				return nil, errcode.New(51185, "$merge write error: 'on' field '%s' cannot be an array", path)
			}
		}
		if v.IsNullish() && (m.sparse || path != "_id") {
			return nil, errcode.New(51132, "$merge write error: 'on' field '%s' cannot be missing, null or undefined", path)
		}
		if isObject(v) || v.Type == bson.TypeRegex {
			v = bson.Document(bson.D("$eq", v))
		}
		b.Add(path, v)
	}
	return b.Doc(), nil
}

// writeAll goes on past a document that the target refuses, as an unordered batch of writes does.
func (m *merge) writeAll(in Stream) error {
	var refused error
	err := Drain(in, func(doc bson.Doc) error {
		err := m.write(doc)
		if code := errcode.Of(err); code == errcode.DuplicateKey || code == errcode.DocumentValidationFailure {
			refused, err = cmp.Or(refused, err), nil
		}
		return err
	})
	return cmp.Or(refused, err)
}

func (m *merge) write(doc bson.Doc) error {
	if slices.Contains(m.on, "_id") && doc.Get("_id").IsMissing() {
		doc = setField(nil, doc, "_id", bson.NewOID())
	}
	filter, err := m.filter(doc)
	if err := cmp.Or(err, bind(m.bindings, doc), m.Env.Step()); err != nil {
		return err
	}
	if m.whenMatched == "fail" {
		return m.Store.Insert(m.target, doc)
	}
	change := func(old bson.Doc) (bson.Doc, error) { return m.changed(old, doc) }
	matched, err := m.Store.Update(m.target, filter, change)
	switch {
	case matched || err != nil || m.whenNotMatched == "discard":
		return err
	case m.whenNotMatched == "fail":
		return errcode.New(errcode.MergeStageNoMatchingDocument,
			"$merge could not find a matching document in the target collection for at least one document in the source collection")
	}
	refused := m.Store.Insert(m.target, doc)
	if errcode.Of(refused) == errcode.DuplicateKey {
		// Another writer may have inserted the match since it was looked for.
		if matched, err := m.Store.Update(m.target, filter, change); matched || err != nil {
			return err
		}
	}
	return refused
}

func (m *merge) changed(old, doc bson.Doc) (bson.Doc, error) {
	switch m.whenMatched {
	case "keepExisting":
		return old, nil
	case "replace":
		return doc, nil
	case "pipeline":
		return m.update(old)
	}
	merger, _ := accum.New("$mergeObjects", nil)
	if err := cmp.Or(merger.Add(bson.Document(old)), merger.Add(bson.Document(doc))); err != nil {
		return nil, err
	}
	merged, err := merger.Result()
	return merged.Doc(), err
}
