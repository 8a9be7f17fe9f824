package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/match"
)

// trait is a set of facts about a kind of stage, from which follows where it may stand.
type trait uint16

const (
	first      trait = 1 << iota // only as the first stage
	writes                       // only as the last, and never within another stage
	reshapes                     // makes one document of one: the stages of an update
	streams                      // may follow $changeStream
	noFacet                      // not within $facet
	tails                        // never ends, so not within another stage
	onDatabase                   // takes no collection
	onEither                     // takes a collection or none
)

type stageKind struct {
	compile func(c *compiler, s *stage) error
	traits  trait
}

var stageKinds map[string]stageKind

// The table is filled here because stages that hold pipelines refer back to it.
func init() {
	const source = first | noFacet
	stageKinds = map[string]stageKind{
		"$addFields":                   {compileAddFields, reshapes | streams},
		"$bucket":                      {compileBucket, 0},
		"$bucketAuto":                  {compileBucketAuto, 0},
		"$changeStream":                {compileSource, source | streams | tails | onEither},
		"$changeStreamSplitLargeEvent": {compileSplitEvent, streams | noFacet},
		"$collStats":                   {compileSource, source},
		"$count":                       {compileCount, 0},
		"$currentOp":                   {compileSource, source | onDatabase},
		"$densify":                     {compileDensify, 0},
		"$documents":                   {compileDocuments, source | onDatabase},
		"$facet":                       {compileFacet, noFacet},
		"$fill":                        {compileFill, 0},
		"$geoNear":                     {compileGeoNear, source},
		"$graphLookup":                 {compileGraphLookup, 0},
		"$group":                       {compileGroup, 0},
		"$indexStats":                  {compileSource, source},
		"$limit":                       {compileLimit, 0},
		"$listClusterCatalog":          {compileClusterCatalog, source | onDatabase},
		"$listLocalSessions":           {compileSource, source | onDatabase},
		"$listSessions":                {compileSource, source},
		"$lookup":                      {compileLookup, 0},
		"$match":                       {compileMatch, streams},
		"$merge":                       {compileMerge, writes | noFacet},
		"$out":                         {compileOut, writes | noFacet},
		"$project":                     {compileProject, reshapes | streams},
		"$querySettings":               {compileSource, source | onDatabase},
		"$redact":                      {compileRedact, streams},
		"$replaceRoot":                 {compileReplaceRoot, reshapes | streams},
		"$replaceWith":                 {compileReplaceWith, reshapes | streams},
		"$sample":                      {compileSample, 0},
		"$set":                         {compileAddFields, reshapes | streams},
		"$setWindowFields":             {compileSetWindowFields, 0},
		"$shardedDataDistribution":     {compileSource, source | onDatabase},
		"$skip":                        {compileSkip, 0},
		"$sort":                        {compileSort, 0},
		"$sortByCount":                 {compileSortByCount, 0},
		"$unionWith":                   {compileUnionWith, 0},
		"$unset":                       {compileUnset, reshapes | streams},
		"$unwind":                      {compileUnwind, 0},
	}
}

// refusedStages are those of MongoDB that are not built, with the code that each is refused with.
var refusedStages = map[string]errcode.Code{
	"$listSampledQueries": errcode.NotImplemented,
	"$listSearchIndexes":  searchNotEnabled,
	"$planCacheStats":     errcode.NotImplemented,
	"$queryStats":         errcode.NotImplemented,
	"$search":             searchNotEnabled,
	"$searchMeta":         searchNotEnabled,
	"$vectorSearch":       searchNotEnabled,
}

const searchNotEnabled errcode.Code = 31082

// Stages returns the name of every stage that is supported, sorted.
func Stages() []string { return slices.Sorted(maps.Keys(stageKinds)) }

// stage is a compiled stage: how to run it, and what the optimizer may know of it.
type stage struct {
	name   string
	spec   bson.Value
	traits trait

	// A stage has open or, if it takes no input, source.
	open   func(in Stream) Stream
	source func() (Stream, error)
	// apply is set if the stage works on each document alone.
	apply func(bson.Doc) (bson.Doc, error)
	// near makes the filter that feeds $geoNear.
	near func() (bson.Doc, error)

	reads fieldSet
	// hides means that later stages see nothing of the input but what the stage reads.
	hides bool
	// keeps, if set, reports whether a filter on a top-level field may as well run before the stage.
	keeps func(field string) bool

	// leads means that only stages which MongoDB makes part of its query come before this one.
	leads bool

	filter *match.Filter
	lookup *lookup
	unwind *unwind
	tally  *Tally
	// count is the argument of $limit and $skip. For $sort it is how many documents are wanted, or 0.
	count int64
}

// fieldSet is the top-level fields that something reads.
type fieldSet struct {
	names []string
	whole bool
}

func (f *fieldSet) add(paths []string, whole bool) {
	f.whole = f.whole || whole
	for _, path := range paths {
		f.addPath(path)
	}
}

func (f *fieldSet) addPath(path string) {
	// Past so many fields, picking them out costs more than it saves.
	const maxNames = 64
	if name := topField(path); !f.whole && !slices.Contains(f.names, name) {
		f.names = append(f.names, name)
		f.whole = len(f.names) > maxNames
	}
}

func topField(path string) string {
	name, _, _ := strings.Cut(path, ".")
	return name
}

// keepsAllBut is the keeps of a stage that changes only the given paths.
func keepsAllBut(paths ...string) func(string) bool {
	return func(field string) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return topField(path) == field })
	}
}

// each makes s a stage that passes every document through apply.
func (c *compiler) each(s *stage, apply func(bson.Doc) (bson.Doc, error)) {
	s.apply = apply
	s.open = func(in Stream) Stream { return &mapped{Stream: in, env: c.Env, apply: apply} }
}

// expression compiles an expression that s evaluates on its input.
func (c *compiler) expression(s *stage, spec bson.Value) (expr.Expr, error) {
	e, err := expr.Compile(spec, c.Env)
	if err == nil {
		s.reads.add(expr.Fields(e))
	}
	return e, err
}

func (c *compiler) compileStage(spec bson.Doc) (*stage, error) {
	if spec.Len() != 1 {
		return nil, errcode.New(40323, "A pipeline stage specification object must contain exactly one field.")
	}
	s := &stage{}
	s.name, s.spec = spec.First()
	kind, ok := stageKinds[s.name]
	if code, refused := refusedStages[s.name]; refused {
		return nil, errcode.New(code, "%s is not supported by Stele", s.name)
	} else if !ok {
		return nil, errcode.New(40324, "Unrecognized pipeline stage name: '%s'", s.name)
	}
	if s.traits = kind.traits; s.traits&c.banned != 0 {
		code := map[string]errcode.Code{"$facet": 40600, "$lookup": 51047, "$unionWith": 31441}[c.parent]
		return nil, errcode.New(cmp.Or(code, errcode.OptionNotSupportedOnView), "%s is not allowed within %s", s.name, c.parent)
	}
	if err := kind.compile(c, s); err != nil {
		return nil, err
	}
	return s, nil
}

func (p *Pipeline) checkPositions() error {
	for i, s := range p.stages {
		tailing := p.stages[0].traits&tails != 0
		switch {
		case i > 0 && s.name == "$geoNear":
			return errcode.New(40603, "$geoNear is only valid as the first stage in a pipeline")
		case i > 0 && s.traits&first != 0:
			return errcode.New(40602, "%s is only valid as the first stage in a pipeline", s.name)
		case i > 0 && s.searchesText() && slices.ContainsFunc(p.stages[:i], func(s *stage) bool { return s.filter == nil }):
			return errcode.New(17313, "$match with $text is only allowed as the first pipeline stage")
		case i < len(p.stages)-1 && s.traits&writes != 0:
			return errcode.New(40601, "%s can only be the final stage in the pipeline", s.name)
		case tailing && s.traits&streams == 0:
			return errcode.New(errcode.IllegalOperation, "%s is not permitted in a $changeStream pipeline", s.name)
		case s.name == "$changeStreamSplitLargeEvent" && !tailing:
			return errcode.New(errcode.IllegalOperation, "%s can only be used in a $changeStream pipeline", s.name)
		case s.name == "$changeStreamSplitLargeEvent" && i < len(p.stages)-1:
			return errcode.New(7182802, "%s must be the last stage in the pipeline", s.name)
		}
	}
	return p.checkMeta()
}

// checkMeta refuses a pipeline that reads metadata which its first stage does not give.
func (p *Pipeline) checkMeta() error {
	for _, s := range p.stages {
		for _, kind := range []string{"textScore", "geoNearDistance", "geoNearPoint"} {
			if s.name == "$lookup" || s.name == "$unionWith" || slices.Contains(p.meta, kind) {
				continue
			}
			if mentions(s.spec, func(name string, v bson.Value) bool {
				return name == "$meta" && v.Type == bson.TypeString && v.Text() == kind
			}) {
				return errcode.New(40218, "query requires %s metadata, but it is not available", kind)
			}
		}
	}
	return nil
}

// mentions reports whether any field within v, literals aside, passes test.
func mentions(v bson.Value, test func(name string, v bson.Value) bool) bool {
	if v.IsContainer() {
		for name, field := range v.Doc().All() {
			if name != "$literal" && (test(name, field) || mentions(field, test)) {
				return true
			}
		}
	}
	return false
}

func (p *Pipeline) checkNamespace() error {
	var leading stage
	if len(p.stages) > 0 {
		leading = *p.stages[0]
	}
	switch {
	case p.ns.Collection == "" && leading.traits&(onDatabase|onEither) == 0:
		return errcode.New(errcode.InvalidNamespace, "{aggregate: 1} is not valid for '%s'; a collection is required.", leading.name)
	case p.ns.Collection != "" && leading.traits&onDatabase != 0:
		return errcode.New(errcode.InvalidNamespace, "'%s' can only be run with {aggregate: 1}", leading.name)
	}
	return nil
}
