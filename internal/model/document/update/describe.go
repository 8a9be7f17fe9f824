package update

import (
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Describe returns a change stream's updateDescription for two versions of a document.
// It names the deepest paths that differ. An array that got shorter is given whole, as MongoDB
// gives it after $pull or $pop, so truncatedArrays is always empty. There is a
// disambiguatedPaths only if some path needs it.
func Describe(before, after bson.Doc) bson.Doc {
	d := difference{updated: bson.NewBuilder(nil), descends: true}
	if d.fields(nil, before, after); d.overflows() {
		d = difference{updated: bson.NewBuilder(nil)}
		d.fields(nil, before, after)
	}
	var spelled bson.Doc
	if d.spelled != nil {
		spelled = d.spelled.Doc()
	}
	return bson.D("updatedFields", d.updated.Doc(), "removedFields", d.removed, "truncatedArrays", bson.ArrayOf(), "disambiguatedPaths", spelled)
}

type difference struct {
	updated bson.Builder
	removed []string
	// descends is false if only top-level fields are named.
	descends  bool
	pathBytes int
	// parents are the containers that the comparison is within.
	parents []parent
	// spelled has the parts of each path that its text does not tell.
	spelled *bson.Builder
}

// overflows reports whether the paths alone are more than an event can hold.
func (d *difference) overflows() bool { return d.descends && d.pathBytes > bson.MaxDocBytes }

type parent struct {
	name    string
	isArray bool
}

// path returns the text of the path to a field of the innermost parent.
func (d *difference) path(prefix []byte, name string) string {
	text, steps := string(prefix)+name, append(d.parents, parent{name: name}) //nolint:gocritic // the spare room is scratch
	ambiguous := false
	for i, step := range steps {
		looksLikeIndex := i > 0 && !steps[i-1].isArray && step.name != "" && strings.Trim(step.name, "0123456789") == ""
		ambiguous = ambiguous || looksLikeIndex || strings.Contains(step.name, ".")
	}
	if d.pathBytes += len(text); !ambiguous {
		return text
	}
	if d.spelled == nil {
		d.spelled = new(bson.NewBuilder(nil))
	}
	parts := make([]any, len(steps))
	for i, step := range steps {
		if parts[i] = step.name; i > 0 && steps[i-1].isArray {
			parts[i], _ = strconv.Atoi(step.name)
		}
	}
	array := bson.Of(parts)
	d.spelled.Add(text, array)
	d.pathBytes += array.Size()
	return text
}

// maxPrefixBytes stops the descent below a long path, which every field under it would repeat.
const maxPrefixBytes = 512

func (d *difference) fields(prefix []byte, before, after bson.Doc) {
	// Most updates keep names in their order, and only the rest need an index.
	old, current := before.Fields(), after.Fields()
	for {
		restOld, restCurrent := old, current
		oldName, oldValue := old.Next()
		name, v := current.Next()
		if oldName != name || oldValue.IsMissing() || v.IsMissing() {
			d.unaligned(prefix, restOld, restCurrent)
			return
		}
		d.value(prefix, name, oldValue, v)
	}
}

func (d *difference) unaligned(prefix []byte, before, after bson.Fields) {
	unmatched := map[string]bson.Value{}
	for rest := before; ; {
		name, v := rest.Next()
		if v.IsMissing() {
			break
		}
		unmatched[name] = v
	}
	for name, v := after.Next(); !v.IsMissing(); name, v = after.Next() {
		d.value(prefix, name, unmatched[name], v)
		delete(unmatched, name)
	}
	for name, v := before.Next(); !v.IsMissing(); name, v = before.Next() {
		if !unmatched[name].IsMissing() && !d.overflows() {
			d.removed = append(d.removed, d.path(prefix, name))
		}
	}
}

func (d *difference) value(prefix []byte, name string, old, v bson.Value) {
	switch {
	case d.overflows() || bson.Identical(old, v):
	case d.descends && old.Type == v.Type && len(prefix)+len(name) < maxPrefixBytes && wasEdited(old, v):
		d.parents = append(d.parents, parent{name, v.Type == bson.TypeArray})
		d.fields(append(append(prefix, name...), '.'), old.Doc(), v.Doc())
		d.parents = d.parents[:len(d.parents)-1]
	default:
		d.updated.Add(d.path(prefix, name), v)
	}
}

// wasEdited reports whether v is better told as changes within old than as a new value.
func wasEdited(old, v bson.Value) bool {
	switch v.Type {
	case bson.TypeArray:
		return !old.Doc().IsEmpty() && old.Doc().Len() <= v.Doc().Len()
	case bson.TypeDoc:
		// Paths can remove fields, and append new ones in order, but cannot move those that stay.
		places := map[string]int{}
		for name := range old.Doc().All() {
			places[name] = len(places) + 1
		}
		last, added, previous := 0, false, ""
		for name := range v.Doc().All() {
			place := places[name]
			if place != 0 && (added || place < last) || added && compareNames(name, previous) < 0 {
				return false
			}
			last, added, previous = max(last, place), added || place == 0, name
		}
		return last > 0 || len(places) == 0 || !added
	}
	return false
}
