package pb

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/model/object"
)

// form is how a property is sent.
type form uint8

const (
	asNumber form = iota + 1
	asFlag
	asText
	asQuorum
	asFunction
	asHook
	// asHasHooks says that a list of hooks is set, though it may be empty.
	asHasHooks
	asRepl
)

// propFields has the fields of RpbBucketProps, by number.
var propFields = []struct {
	name string
	form form
}{
	1: {"n_val", asNumber}, {"allow_mult", asFlag}, {"last_write_wins", asFlag},
	4: {"precommit", asHook}, {"precommit", asHasHooks}, {"postcommit", asHook}, {"postcommit", asHasHooks},
	8: {"chash_keyfun", asFunction}, {"linkfun", asFunction},
	10: {"old_vclock", asNumber}, {"young_vclock", asNumber}, {"big_vclock", asNumber}, {"small_vclock", asNumber},
	14: {"pr", asQuorum}, {"r", asQuorum}, {"w", asQuorum}, {"pw", asQuorum}, {"dw", asQuorum}, {"rw", asQuorum},
	20: {"basic_quorum", asFlag}, {"notfound_ok", asFlag}, {"backend", asText}, {"search", asFlag}, {"repl", asRepl},
	25: {"search_index", asText}, {"datatype", asText}, {"consistent", asFlag}, {"write_once", asFlag}, {"hll_precision", asNumber},
}

var replModes = []any{false, "realtime", "fullsync", true}

func readProps(m message) (map[string]any, error) {
	settings := map[string]any{}
	for m.next() {
		if int(m.number) >= len(propFields) {
			continue
		}
		switch f := propFields[m.number]; f.form {
		case asQuorum, asNumber:
			if settings[f.name] = float64(m.uint()); f.form == asQuorum && m.quorumName() != "" {
				settings[f.name] = m.quorumName()
			}
		case asFlag:
			settings[f.name] = m.bool()
		case asText:
			settings[f.name] = m.string()
		case asFunction:
			parts := m.strings()
			settings[f.name] = map[string]any{"mod": parts[0], "fun": parts[1]}
		case asHook:
			settings[f.name] = []any{m.string()} // which the model refuses
		case asRepl:
			settings[f.name] = replModes[min(m.uint(), 3)]
		case asHasHooks: // there are never any to clear
		}
	}
	return settings, m.err
}

func appendProps(dst []byte, props *object.Props) []byte {
	for i, f := range propFields {
		number, value := protowire.Number(i), props.All[f.name]
		text, _ := value.(string)
		switch n, isNumber := value.(float64); {
		case value == nil || f.form == asHook:
		case f.form == asHasHooks:
			dst = appendBool(dst, number, true)
		case f.form == asFlag:
			dst = appendBool(dst, number, value == true)
		case f.form == asText:
			dst = appendText(dst, number, text)
		case f.form == asRepl:
			dst = appendUint(dst, number, uint64(max(slices.Index(replModes, value), 0)))
		case f.form == asFunction:
			function := value.(map[string]any) // only the defaults are allowed
			dst = appendStrings(dst, number, function["mod"].(string), function["fun"].(string))
		case isNumber:
			dst = appendUint(dst, number, uint64(n))
		default:
			q, _ := object.ParseQuorum(text) // the model has checked it
			if slices.Contains(quorumNames, text) {
				dst = appendUint(dst, number, quorumNumber(text))
			} else {
				dst = appendUint(dst, number, uint64(max(q, 0)))
			}
		}
	}
	return dst
}

func (c *conn) getProps(m *message) error {
	return c.sendProps(m, layout{1: bucketField, 2: typeField})
}
func (c *conn) getType(m *message) error  { return c.sendProps(m, layout{1: typeField}) }
func (c *conn) setProps(m *message) error { return c.define(m, layout{1: bucketField, 3: typeField}) }
func (c *conn) setType(m *message) error  { return c.define(m, layout{1: typeField}) }

func (c *conn) sendProps(m *message, roles layout) error {
	var t target
	if err := c.admit(&t, m, roles); err != nil {
		return err
	}
	props, err := c.Props(c.ctx, t.Bucket)
	if err != nil {
		return err
	}
	c.begin(codeGetProps + 1)
	c.out = appendBytes(c.out, 1, appendProps(nil, props))
	return c.end()
}

func (c *conn) define(m *message, roles layout) (err error) {
	var t target
	var settings map[string]any
	for t.next(m, roles) {
		if m.number == 2 {
			settings, err = readProps(m.inner())
			m.fail(err)
		}
	}
	if err = c.admit(&t, m, roles); err == nil {
		_, err = c.Define(c.ctx, object.Change{Bucket: t.Bucket, Set: settings})
	}
	return c.reply(codeSetProps+1, err)
}

func (c *conn) resetProps(m *message) error {
	var t target
	err := c.admit(&t, m, layout{1: bucketField, 2: typeField})
	if err == nil {
		_, err = c.Define(c.ctx, object.Change{Bucket: t.Bucket, Reset: true})
	}
	return c.reply(codeResetProps+1, err)
}
