package mapreduce

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/steledb/stele/internal/model/object"
)

// inputs gives a job its objects, some at a time.
type inputs func(ctx context.Context, take func([]object.MapInput) error) error

// parseBucket reads a name, or a type and a name.
func parseBucket(text []byte) (object.Bucket, error) {
	bucket, pair := object.Bucket{Type: object.DefaultType}, []string(nil)
	if json.Unmarshal(text, &pair) == nil && len(pair) == 2 {
		return object.Bucket{Type: pair[0], Name: pair[1]}, nil
	} else if json.Unmarshal(text, &bucket.Name) != nil {
		return bucket, invalid("%.100s is not a bucket", text)
	}
	return bucket, nil
}

// parseInput reads a bucket, a key, and perhaps key data and a type.
func parseInput(text []byte) (input object.MapInput, err error) {
	parts, err := splitList(text)
	if err == nil && len(parts) >= 2 && len(parts) <= 4 {
		input.ID.Bucket, err = parseBucket(parts[0])
		if err = cmp.Or(err, json.Unmarshal(parts[1], &input.ID.Key)); len(parts) > 2 {
			input.KeyData = parts[2]
		}
		if len(parts) > 3 {
			err = cmp.Or(err, json.Unmarshal(parts[3], &input.ID.Type))
		}
	}
	if err != nil || input.ID.Check() != nil {
		return input, invalid("the input %.100s is not [bucket, key], [bucket, key, data] or [bucket, key, data, type]", text)
	}
	return input, nil
}

// inputJSON is the reverse of [parseInput].
func inputJSON(input object.MapInput) []byte {
	parts := []any{input.ID.Name, input.ID.Key}
	if input.ID.Type != object.DefaultType {
		parts[0] = []string{input.ID.Type, input.ID.Name}
	}
	if len(input.KeyData) > 0 && string(input.KeyData) != "null" {
		parts = append(parts, json.RawMessage(input.KeyData))
	}
	return marshal(parts)
}

// term reads a string, or the digits of a number.
type term string

func (t *term) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*json.Number)(t))
	}
	return json.Unmarshal(text, (*string)(t))
}

func (j *Job) parseInputs(text []byte) (inputs, error) {
	var spec struct {
		Bucket, Query, Module json.RawMessage
		Index                 string
		Key, Start, End       *term
		Filters               json.RawMessage `json:"key_filters"`
	}
	if text[0] == '{' {
		if err := json.Unmarshal(text, &spec); err != nil {
			return nil, invalid("the inputs are not valid: %v", err)
		}
	} else if _, err := parseBucket(text); err == nil {
		spec.Bucket = text
	} else {
		return parseList(text)
	}
	if spec.Query != nil || spec.Module != nil {
		return nil, invalid("inputs from a search or an Erlang function are not supported")
	}
	bucket, err := parseBucket(spec.Bucket)
	if err != nil {
		return nil, err
	}
	query := object.Query{Bucket: bucket, Index: cmp.Or(spec.Index, object.BucketIndex)}
	if first, last := cmp.Or(spec.Key, spec.Start), cmp.Or(spec.Key, spec.End); first != nil && last != nil {
		query.Min, query.Max = string(*first), string(*last)
	} else if spec.Index != "" {
		return nil, invalid(`inputs from an index need "key", or "start" and "end"`)
	}
	passes := filter(func(any) any { return true })
	if spec.Filters != nil {
		if passes, err = parseFilters(spec.Filters); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, take func([]object.MapInput) error) error {
		for page, err := range object.Matches(ctx, j.store, query) {
			var found []object.MapInput
			for _, match := range page {
				if ctx.Err() == nil && passes(match.Key) == true {
					found = append(found, object.MapInput{ID: object.ID{Bucket: bucket, Key: match.Key}})
				}
			}
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = take(found)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, j.permit(bucket)
}

func parseList(text []byte) (inputs, error) {
	values, err := splitList(text)
	if err != nil {
		return nil, invalid("the inputs must be a bucket, a list of keys, or a query")
	}
	var list []object.MapInput
	for _, value := range values {
		input, err := parseInput(value)
		if err != nil {
			return nil, err
		}
		list = append(list, input)
	}
	return func(_ context.Context, take func([]object.MapInput) error) error { return take(list) }, nil
}
