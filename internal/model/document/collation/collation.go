// Package collation orders strings by the rules of a language.
//   - A nil *Collation is the simple collation, which orders strings as bytes.
//   - A Collation is immutable and safe for concurrent use.
//   - Indexes store the keys made here, so their bytes are part of the stored format:
//     see [KeyVersion] and docs/format/indexes.md.
package collation

import (
	"slices"
	"sync"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	simpleLocale = "simple"
	// specVersion is the only version that a specification may name. Dumps of MongoDB carry it.
	specVersion = "57.1"
	// maxCached bounds the collations that are kept for reuse.
	maxCached = 256
)

// The levels of difference that a strength takes in.
const (
	baseLetters = 1 + iota
	accents
	letterCase
	punctuation
	identical
)

// options is a specification with every default filled in.
type options struct {
	locale, caseFirst, alternate, maxVariable            string
	strength                                             int
	caseLevel, numericOrdering, normalization, backwards bool
}

// Collation is a locale and the options that adjust it.
type Collation struct {
	options
	spec    bson.Doc
	workers sync.Pool
	// native returns the weights of the script that the locale puts first. It is nil for most.
	native func() scriptWeights
}

var cache = struct {
	sync.Mutex
	byOptions map[options]*Collation
}{byOptions: map[options]*Collation{}}

// Parse reads a collation document. It returns nil for an empty one and for the simple locale.
func Parse(spec bson.Doc) (*Collation, error) {
	if spec.IsEmpty() {
		return nil, nil
	}
	if err := checkFields(spec); err != nil {
		return nil, err
	}
	name := spec.Get("locale").Text()
	if name == simpleLocale {
		return nil, nil
	}
	o, err := localeDefaults(name)
	if err != nil {
		return nil, err
	}
	if err := o.override(spec); err != nil {
		return nil, err
	}

	cache.Lock()
	defer cache.Unlock()
	c := cache.byOptions[o]
	if c == nil {
		if len(cache.byOptions) >= maxCached {
			clear(cache.byOptions)
		}
		c = &Collation{options: o, spec: o.document(), native: nativeScripts[baseLanguage(o.locale)]}
		cache.byOptions[o] = c
	}
	return c, nil
}

// fields holds the type of each field of a specification, and the words that it may hold.
var fields = map[string]struct {
	kind  bson.Type
	words []string
}{
	"locale":          {kind: bson.TypeString},
	"version":         {kind: bson.TypeString},
	"strength":        {kind: bson.TypeInt32},
	"caseLevel":       {kind: bson.TypeBool},
	"numericOrdering": {kind: bson.TypeBool},
	"normalization":   {kind: bson.TypeBool},
	"backwards":       {kind: bson.TypeBool},
	"caseFirst":       {bson.TypeString, []string{"upper", "lower", "off"}},
	"alternate":       {bson.TypeString, []string{"non-ignorable", "shifted"}},
	"maxVariable":     {bson.TypeString, []string{"punct", "space"}},
}

func checkFields(spec bson.Doc) error {
	for name, v := range spec.All() {
		field, known := fields[name]
		switch {
		case !known:
			return errcode.New(errcode.IDLUnknownField, "BSON field 'collation.%s' is an unknown field.", name)
		case v.IsNullish() && name != "backwards":
		case v.Type.Rank() != field.kind.Rank() || v.Type == bson.TypeSymbol:
			return errcode.New(errcode.TypeMismatch,
				"BSON field 'collation.%s' is the wrong type '%s', expected type '%s'", name, v.Type, field.kind)
		case field.words != nil && !slices.Contains(field.words, v.Text()):
			return errcode.New(errcode.BadValue, "collation.%s must be one of %q, not %s", name, field.words, v)
		case name == "strength" && (v.AsInt() < 0 || v.AsInt() > identical):
			return errcode.New(errcode.BadValue, "collation.strength must be from 1 to 5, not %s", v)
		}
	}
	if spec.Get("locale").IsNullish() {
		return errcode.New(errcode.IDLFailedToParse, "BSON field 'collation.locale' is missing but a required field")
	}
	return nil
}

// override replaces the locale's defaults with what a checked specification gives.
func (o *options) override(spec bson.Doc) error {
	for name, v := range spec.All() {
		if v.IsNullish() {
			continue
		}
		switch name {
		case "strength":
			o.strength = int(v.AsInt())
		case "caseLevel":
			o.caseLevel = v.Bool()
		case "numericOrdering":
			o.numericOrdering = v.Bool()
		case "normalization":
			o.normalization = v.Bool()
		case "backwards":
			o.backwards = v.Bool()
		case "caseFirst":
			o.caseFirst = v.Clone().Text()
		case "alternate":
			o.alternate = v.Clone().Text()
		case "maxVariable":
			o.maxVariable = v.Clone().Text()
		case "version":
			if v.Text() != specVersion {
				return errcode.New(errcode.IncompatibleCollationVersion,
					"collation version %s is not available: the only one is %s", v, specVersion)
			}
		}
	}
	switch {
	case o.strength < baseLetters:
		return errcode.New(errcode.BadValue, "collation.strength must be from 1 to 5")
	case o.backwards && o.strength == baseLetters:
		return errcode.New(errcode.BadValue, "'backwards' is invalid with 'strength' of 1 in: %s", spec)
	case o.caseFirst != "off" && !o.caseLevel && o.strength < letterCase:
		return errcode.New(errcode.BadValue, "'caseFirst' needs 'caseLevel', or a 'strength' above 2, in: %s", spec)
	}
	return nil
}

func (o *options) document() bson.Doc {
	return bson.D("locale", o.locale, "caseLevel", o.caseLevel, "caseFirst", o.caseFirst,
		"strength", o.strength, "numericOrdering", o.numericOrdering, "alternate", o.alternate,
		"maxVariable", o.maxVariable, "normalization", o.normalization, "backwards", o.backwards,
		"version", specVersion)
}

// Collator returns what compares strings under c, or nil for the simple collation.
func (c *Collation) Collator() bson.Collator {
	if c == nil {
		return nil
	}
	return c
}

// Spec returns c with every option spelled out, or nil for the simple collation.
func (c *Collation) Spec() bson.Doc {
	if c == nil {
		return nil
	}
	return c.spec
}

// Equal reports whether two collations have the same locale and options.
func Equal(a, b *Collation) bool {
	return a == b || a != nil && b != nil && a.options == b.options
}
