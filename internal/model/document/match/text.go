package match

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/text"
)

func init() { documentOperators["$text"] = parser.text }

// ErrNoTextIndex reports a $text that has no index to say which fields it searches.
var ErrNoTextIndex = errcode.New(errcode.IndexNotFound, "text index required for $text query")

// TextSearch is the Detail of a [Text] node.
type TextSearch struct {
	Search string
	// Language is nil if the search takes that of the index.
	Language *text.Language
	text.Sensitivity
	// Decide is set by the planner, which knows the index.
	Decide func(bson.Doc) (bool, error)
}

// Test reports whether a document answers the search.
func (s *TextSearch) Test(doc bson.Value) (bool, error) {
	if s.Decide == nil {
		return false, ErrNoTextIndex
	}
	return s.Decide(doc.Doc())
}

var textOptions = map[string]bson.Type{
	"$search": bson.TypeString, "$language": bson.TypeString, "$caseSensitive": bson.TypeBool, "$diacriticSensitive": bson.TypeBool,
}

func (p parser) text(o operand) (*Node, error) {
	if err := p.permit(o, AllowText, errcode.BadValue); err != nil {
		return nil, err
	}
	if o.value.Type != bson.TypeDoc {
		return nil, badValue("$text expects an object")
	}
	spec := o.value.Doc()
	if spec.Get("$search").IsMissing() {
		return nil, errcode.New(errcode.NoSuchKey, "$text needs the field $search")
	}
	for name, v := range spec.All() {
		if want, known := textOptions[name]; !known {
			return nil, badValue("$text has no option %s", name)
		} else if v.Type != want {
			return nil, errcode.New(errcode.TypeMismatch, "%s must be of type %s, not %s", name, want, v.Type)
		}
	}
	s := &TextSearch{}
	s.Search, _, _ = strings.Cut(spec.Get("$search").Text(), "\x00") // MongoDB reads no further
	s.Case, s.Diacritics = spec.Get("$caseSensitive").Truthy(), spec.Get("$diacriticSensitive").Truthy()
	if name := spec.Get("$language"); name.Text() != "" {
		if s.Language = text.LanguageNamed(name.Text()); s.Language == nil {
			return nil, badValue("unsupported language: %s", name)
		}
	}
	return p.node(Text, o, s), nil
}
