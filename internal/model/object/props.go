package object

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// MaxNVal bounds n_val.
const MaxNVal = 32

// Props is the properties of a bucket or a type. It must not be changed.
type Props struct {
	NVal                                int
	AllowMult, LastWriteWins, WriteOnce bool
	Quorums                             Quorums
	Datatype                            Kind
	HLLPrecision                        int
	// All has every property as JSON decodes it, those that mean nothing to the server too.
	All map[string]any
}

func (p *Props) keepsSiblings() bool { return p.AllowMult && !p.LastWriteWins && !p.WriteOnce }

// defaults returns the properties of a type that has set none.
func defaults(bucketType string) map[string]any {
	typed := bucketType != DefaultType
	return map[string]any{
		"n_val": 3.0, "allow_mult": typed, "dvv_enabled": typed, "last_write_wins": false,
		"r": "quorum", "w": "quorum", "dw": "quorum", "rw": "quorum", "pr": 0.0, "pw": 0.0,
		"basic_quorum": false, "notfound_ok": true, "precommit": []any{}, "postcommit": []any{},
		"old_vclock": 86400.0, "young_vclock": 20.0, "big_vclock": 50.0, "small_vclock": 50.0,
		"chash_keyfun": map[string]any{"mod": "riak_core_util", "fun": "chash_std_keyfun"},
		"linkfun":      map[string]any{"mod": "riak_kv_wm_link_walker", "fun": "mapreduce_linkfun"},
	}
}

// unsupported has the properties that would change a result and are not built, each with the value that asks for nothing.
var unsupported = func() map[string]any {
	usual := defaults(DefaultType)
	return map[string]any{
		"precommit": usual["precommit"], "postcommit": usual["postcommit"], "chash_keyfun": usual["chash_keyfun"],
		"linkfun": usual["linkfun"], "consistent": false, "search": false, "search_index": "_dont_index_",
		"node_confirms": 0.0, "ttl": 0.0,
	}
}()

// newProps lays settings over a type's defaults, and checks them.
func newProps(bucketType string, settings ...map[string]any) (*Props, error) {
	r := propReader{all: defaults(bucketType)}
	for _, s := range settings {
		maps.Copy(r.all, s)
	}
	p := &Props{
		All: r.all, NVal: r.number("n_val", 1, MaxNVal),
		AllowMult: r.flag("allow_mult"), LastWriteWins: r.flag("last_write_wins"), WriteOnce: r.flag("write_once"),
		Quorums: Quorums{
			R: r.quorum("r"), PR: r.quorum("pr"), W: r.quorum("w"), DW: r.quorum("dw"), PW: r.quorum("pw"),
			NotFoundOK: ChoiceOf(r.flag("notfound_ok")), BasicQuorum: ChoiceOf(r.flag("basic_quorum")),
		},
	}
	r.quorum("rw")
	r.flag("dvv_enabled")
	for _, name := range []string{"old_vclock", "young_vclock", "big_vclock", "small_vclock"} {
		r.number(name, 0, math.MaxInt32)
	}
	if name, set := r.all["datatype"]; set {
		if p.Datatype = KindNamed(fmt.Sprint(name)); !Kind(0).holds(p.Datatype) {
			r.refuse("datatype", "must be counter, set, map, gset or hll")
		} else if !p.keepsSiblings() {
			r.refuse("datatype", "needs allow_mult, and neither last_write_wins nor write_once")
		}
	}
	if _, set := r.all["hll_precision"]; p.Datatype == HLL && !set {
		r.all["hll_precision"] = 14.0
	}
	p.HLLPrecision = r.number("hll_precision", minPrecision, maxPrecision)
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if value, set := r.all[name]; set && !reflect.DeepEqual(value, unsupported[name]) {
			r.refuse(name, "is not supported")
		}
	}
	return p, r.err
}

// propReader keeps the first fault that it finds. A property that is not set reads as zero.
type propReader struct {
	all map[string]any
	err error
}

func (r *propReader) refuse(name, why string) {
	if r.err == nil {
		r.err = invalid("the property %s %s", name, why)
	}
}

func (r *propReader) flag(name string) bool {
	value, set := r.all[name]
	yes, ok := value.(bool)
	if set && !ok {
		r.refuse(name, "must be true or false")
	}
	return yes
}

func (r *propReader) number(name string, least, most float64) int {
	value, set := r.all[name]
	n, ok := value.(float64)
	if set && (!ok || n != math.Trunc(n) || n < least || n > most) {
		r.refuse(name, fmt.Sprintf("must be an integer from %.0f to %.0f", least, most))
	}
	return int(n)
}

func (r *propReader) quorum(name string) Quorum {
	text, _ := r.all[name].(string)
	if n, ok := r.all[name].(float64); ok {
		text = strconv.FormatFloat(n, 'f', -1, 64)
	}
	q, err := ParseQuorum(text)
	if err != nil || q == 0 {
		r.refuse(name, `must be a number, "one", "quorum" or "all"`)
	}
	return q
}
