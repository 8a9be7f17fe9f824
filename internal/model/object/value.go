package object

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strconv"
)

// Value is a data type as a client reads it.
type Value struct {
	// Kind is zero if there is none.
	Kind Kind
	// Name is that of a map's field.
	Name string
	// Number is a counter's sum, or a HyperLogLog's estimate.
	Number int64
	// Members are in order. A flag is enabled if it has one.
	Members  []string
	Register []byte
	Fields   []Value
}

// Value returns the data type of a kind that the state holds.
func (s State) Value(kind Kind) Value {
	_, data := s.split()
	for len(data) > 0 && Kind(data[0].path[0]) != kind {
		data = data[1:]
	}
	if len(data) == 0 {
		return Value{}
	}
	value, _ := readValue(data, Root(kind), kind)
	return value
}

// readValue consumes the facts at and under a path.
func readValue(facts []fact, path Path, kind Kind) (Value, []fact) {
	v, own := Value{Kind: kind}, State{facts: facts}.at(path)
	switch {
	case kind == Counter:
		for _, f := range own {
			v.Number += int64(binary.BigEndian.Uint64(f.value[8:]))
		}
	case kind == Register && len(own) > 0:
		v.Register = newest(own).value[8:]
	case kind == HLL:
		v.Number = union(own, maxPrecision).estimate()
	}
	for facts = facts[len(own):]; len(facts) > 0 && bytes.HasPrefix(facts[0].path, path); {
		name, inner := facts[0].path.nameAfter(len(path))
		if kind != Map {
			if n := len(v.Members); n == 0 || v.Members[n-1] != name {
				v.Members = append(v.Members, name)
			}
			facts = facts[1:]
			continue
		}
		var field Value
		field, facts = readValue(facts, inner, Kind(inner[len(path)]))
		field.Name = name
		v.Fields = append(v.Fields, field)
	}
	return v, facts
}

// AppendJSON appends the value as Riak's HTTP API shows it.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Counter, HLL:
		return strconv.AppendInt(dst, v.Number, 10)
	case Register:
		return appendJSONString(dst, string(v.Register))
	case Flag:
		return strconv.AppendBool(dst, len(v.Members) > 0)
	case Map:
		dst = append(dst, '{')
		for i, field := range v.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = field.AppendJSON(append(appendJSONString(dst, field.Name+"_"+field.Kind.String()), ':'))
		}
		return append(dst, '}')
	}
	dst = append(dst, '[')
	for i, name := range v.Members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendJSONString(dst, name)
	}
	return append(dst, ']')
}

func appendJSONString(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return append(dst, quoted...)
}
