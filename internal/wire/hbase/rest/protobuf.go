package rest

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/wire/hbase"
)

// A struct's field with the tag pb:"N" is field N of its message. A pointer is a field that may be
// absent, and a slice that is not of bytes one that repeats. No message contains itself.

type protobufField struct {
	number protowire.Number
	index  int
}

var protobufFields sync.Map // of reflect.Type to []protobufField

func fieldsOf(t reflect.Type) []protobufField {
	if known, found := protobufFields.Load(t); found {
		return known.([]protobufField)
	}
	var fields []protobufField
	for i := range t.NumField() {
		if number, err := strconv.Atoi(t.Field(i).Tag.Get("pb")); err == nil {
			fields = append(fields, protobufField{protowire.Number(number), i})
		}
	}
	protobufFields.Store(t, fields)
	return fields
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

func marshalProtobuf(message any) []byte {
	return appendMessage(nil, reflect.Indirect(reflect.ValueOf(message)))
}

func appendMessage(b []byte, message reflect.Value) []byte {
	for _, f := range fieldsOf(message.Type()) {
		b = appendField(b, f.number, message.Field(f.index))
	}
	return b
}

func appendBytes(b []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), value)
}

func appendVarint(b []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), value)
}

func appendField(b []byte, number protowire.Number, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case isBytes(v):
		return appendBytes(b, number, v.Bytes())
	case kind == reflect.String:
		return appendBytes(b, number, []byte(v.String()))
	case kind == reflect.Struct:
		return appendBytes(b, number, appendMessage(nil, v))
	case kind == reflect.Bool:
		return appendVarint(b, number, protowire.EncodeBool(v.Bool()))
	case v.CanInt():
		return appendVarint(b, number, uint64(v.Int()))
	case v.CanFloat():
		return protowire.AppendFixed64(protowire.AppendTag(b, number, protowire.Fixed64Type), math.Float64bits(v.Float()))
	case kind == reflect.Slice:
		for i := range v.Len() {
			b = appendField(b, number, v.Index(i))
		}
	case !v.IsNil():
		return appendField(b, number, v.Elem())
	}
	return b
}

// unmarshalProtobuf fills a struct, whose bytes then share the message's. It passes over unknown fields.
func unmarshalProtobuf(b []byte, message any) error {
	return new(protobufReader).readMessage(b, reflect.ValueOf(message).Elem())
}

type protobufReader struct{ elements int }

func (r *protobufReader) readMessage(b []byte, message reflect.Value) error {
	fields := fieldsOf(message.Type())
	for len(b) > 0 {
		number, kind, length := protowire.ConsumeField(b)
		if length < 0 {
			return protowire.ParseError(length)
		}
		_, _, tagLength := protowire.ConsumeTag(b)
		for _, f := range fields {
			if f.number != number {
				continue
			} else if err := r.readField(b[tagLength:length], kind, message.Field(f.index)); err != nil {
				return err
			}
		}
		b = b[length:]
	}
	return nil
}

// readField takes a value that is known to be whole.
func (r *protobufReader) readField(b []byte, kind protowire.Type, v reflect.Value) error {
	varint, _ := protowire.ConsumeVarint(b)
	content, _ := protowire.ConsumeBytes(b)
	switch isVarint, hasLength := kind == protowire.VarintType, kind == protowire.BytesType; {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.readField(b, kind, v.Elem())
	case v.Kind() == reflect.Slice && !isBytes(v):
		if r.elements++; r.elements > hbase.MaxElements {
			return errTooManyElements
		}
		v.Grow(1)
		v.SetLen(v.Len() + 1)
		return r.readField(b, kind, v.Index(v.Len()-1))
	case hasLength && isBytes(v):
		v.SetBytes(content[:len(content):len(content)])
	case hasLength && v.Kind() == reflect.String:
		v.SetString(string(content))
	case hasLength && v.Kind() == reflect.Struct:
		return r.readMessage(content, v)
	case isVarint && v.Kind() == reflect.Bool:
		v.SetBool(varint != 0)
	case isVarint && v.CanInt():
		v.SetInt(int64(varint))
	default:
		return errors.New("a protobuf field is of the wrong type")
	}
	return nil
}
