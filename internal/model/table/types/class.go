package types

import (
	"encoding/hex"
	"strconv"
	"strings"
)

const classPrefix = "org.apache.cassandra.db.marshal."

// ClassName returns the Java class by which Cassandra and its drivers know the type.
func (t *Type) ClassName() string { return t.className(false) }

func (t *Type) className(inFrozen bool) string {
	name := classPrefix + kinds[t.Kind].class
	if t.IsNative() {
		return name
	}
	var params []string
	if t.Kind == KindUser {
		params = []string{t.Keyspace, hex.EncodeToString([]byte(t.Name))}
	}
	for i, e := range t.Elems {
		param := e.className(inFrozen || t.Frozen)
		if t.Kind == KindUser {
			param = hex.EncodeToString([]byte(t.Fields[i])) + ":" + param
		}
		params = append(params, param)
	}
	if t.Kind == KindVector {
		return name + "(" + params[0] + " , " + strconv.Itoa(t.Size) + ")"
	}
	name += "(" + strings.Join(params, ",") + ")"
	if t.Frozen && !inFrozen && t.Kind != KindTuple {
		return classPrefix + "FrozenType(" + name + ")"
	}
	return name
}

// NativeOfClass returns the native type that a Java class names, with or without its package, or nil.
func NativeOfClass(class string) *Type {
	class = strings.TrimPrefix(class, classPrefix)
	for _, t := range Natives {
		if kinds[t.Kind].class == class {
			return t
		}
	}
	return nil
}
