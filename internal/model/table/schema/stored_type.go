package schema

import "github.com/steledb/stele/internal/model/table/types"

// storedType has User, or else Name and the type's parameters.
type storedType struct {
	Name   string       `json:"name,omitempty"`
	User   string       `json:"user,omitempty"`
	Of     []storedType `json:"of,omitempty"`
	Size   int          `json:"size,omitempty"`
	Frozen bool         `json:"frozen,omitempty"`
}

type storedUserType struct {
	Name   string        `json:"name"`
	Fields []storedField `json:"fields"`
}

type storedField struct {
	Name string     `json:"name"`
	Type storedType `json:"type"`
}

// typeWriter collects the user types that it meets, each after those that it holds.
type typeWriter struct {
	list []storedUserType
	// seen has the place in list of each type, and whether its fields are as they were declared.
	// Those of a frozen type are not: freezing reaches into them.
	seen map[string]seenType
}

type seenType struct {
	place    int
	declared bool
}

func (w *typeWriter) store(t *types.Type) storedType {
	if t.Kind != types.KindUser {
		s := storedType{Name: t.Kind.String(), Size: t.Size, Frozen: t.Frozen}
		for _, elem := range t.Elems {
			s.Of = append(s.Of, w.store(elem))
		}
		return s
	}
	if seen, found := w.seen[t.Name]; !found || !seen.declared && !t.Frozen {
		user := storedUserType{Name: t.Name}
		for i, field := range t.Fields {
			user.Fields = append(user.Fields, storedField{field, w.store(t.Elems[i])})
		}
		if !found {
			seen.place, w.list = len(w.list), append(w.list, user)
		}
		if w.seen == nil {
			w.seen = map[string]seenType{}
		}
		w.list[seen.place], w.seen[t.Name] = user, seenType{seen.place, !t.Frozen}
	}
	return storedType{User: t.Name, Frozen: t.Frozen}
}

func (r *reader) userTypes(list []storedUserType) {
	for _, s := range list {
		var names []string
		var fields []*types.Type
		for _, field := range s.Fields {
			names, fields = append(names, field.Name), append(fields, r.typ(field.Type))
		}
		r.require(len(fields) > 0)
		r.users[s.Name] = types.UserOf(r.keyspace, s.Name, names, fields)
	}
}

func (r *reader) typ(s storedType) *types.Type {
	var of []*types.Type
	for _, elem := range s.Of {
		of = append(of, r.typ(elem))
	}
	var t *types.Type
	switch {
	case s.User != "":
		t = r.users[s.User]
	case len(of) == 0:
		t = types.Native(s.Name)
	case s.Name == "list" && len(of) == 1:
		t = types.ListOf(of[0])
	case s.Name == "set" && len(of) == 1:
		t = types.SetOf(of[0])
	case s.Name == "map" && len(of) == 2:
		t = types.MapOf(of[0], of[1])
	case s.Name == "vector" && len(of) == 1 && s.Size > 0:
		t = types.VectorOf(of[0], s.Size)
	case s.Name == "tuple":
		t = types.TupleOf(of...)
	}
	if !r.require(t != nil) {
		return types.Blob
	}
	if s.Frozen {
		return t.Freeze()
	}
	return t
}
