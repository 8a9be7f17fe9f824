// Package mapreduce runs Riak's MapReduce jobs.
//   - Values between phases are JSON texts.
//   - A map or link phase runs through [object.Store.Map], and so in [Map] on a node that has the object. A reduce
//     phase runs where the job does, and may be given its own earlier results again.
//   - A job holds a batch of inputs for each map phase, and at most [MaxHeldBytes] for each reduce phase.
package mapreduce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/steledb/stele/internal/model/object"
)

// The limits of a job.
const (
	MaxPhases = 100
	// MaxHeldBytes bounds the values that wait in a reduce phase, and the results of a batch in a map phase.
	MaxHeldBytes = 64 << 20
	// DefaultTimeout is for a job that names none.
	DefaultTimeout = time.Minute
)

var errTooMuch = fmt.Errorf("%w: a phase may hold at most %d MiB of values", object.ErrScript, MaxHeldBytes>>20)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", object.ErrInvalid, fmt.Sprintf(format, args...))
}

// phase is a step of a query, as clients write it and as it is sent to other nodes.
type phase struct {
	// Kind is map, reduce or link.
	Kind     string
	Language string
	// A JavaScript function is given by its source, its name, or the bucket and key of an object that holds it.
	// A link phase has a bucket and a tag.
	Source, Name, Bucket, Key, Tag string
	Module, Function               string
	Arg                            json.RawMessage `json:",omitempty"`
	Keep                           *bool
}

// Job is a request that has been checked.
type Job struct {
	store object.Store
	// permit refuses a bucket that the client may not read.
	permit  func(object.Bucket) error
	inputs  inputs
	phases  []phase
	timeout time.Duration
}

// Parse checks a job. Permit is asked about each bucket before it is read.
func Parse(ctx context.Context, store object.Store, text []byte, permit func(object.Bucket) error) (*Job, error) {
	var request struct {
		Inputs  json.RawMessage
		Query   *[]map[string]phase
		Timeout uint32
	}
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, invalid("the job is not valid: %v", err)
	} else if request.Inputs == nil || request.Query == nil {
		return nil, invalid(`a job needs "inputs" and "query"`)
	} else if len(*request.Query) > MaxPhases {
		return nil, invalid("a job has at most %d phases", MaxPhases)
	}
	j := &Job{store: store, permit: permit, timeout: cmp.Or(time.Duration(request.Timeout)*time.Millisecond, DefaultTimeout)}
	for i, step := range *request.Query {
		if len(step) != 1 {
			return nil, invalid(`phase %d must have one of "map", "reduce" and "link"`, i)
		}
		for kind, p := range step {
			p.Kind, p.Keep = kind, cmp.Or(p.Keep, new(i == len(*request.Query)-1))
			if err := j.resolve(ctx, &p); err != nil {
				return nil, fmt.Errorf("phase %d: %w", i, err)
			}
			j.phases = append(j.phases, p)
		}
	}
	var err error
	j.inputs, err = j.parseInputs(request.Inputs)
	return j, err
}

// resolve checks a phase, and gives one in JavaScript its source.
func (j *Job) resolve(ctx context.Context, p *phase) error {
	switch {
	case p.Kind == "link":
		return nil
	case p.Kind != "map" && p.Kind != "reduce":
		return invalid("%.40q is not a kind of phase", p.Kind)
	case p.Language == "erlang":
		return checkErlang(p)
	case p.Language != "javascript":
		return invalid(`"language" must be "javascript" or "erlang"`)
	case p.Source != "":
	case p.Name != "":
		if err := p.useBuiltIn(); err != nil {
			return err
		}
	case p.Key != "":
		id := object.ID{Bucket: object.Bucket{Type: object.DefaultType, Name: p.Bucket}, Key: p.Key}
		if err := j.permit(id.Bucket); err != nil {
			return err
		}
		stored, err := object.Fetch(ctx, j.store, id, object.Quorums{})
		if err != nil {
			return err
		} else if len(stored.Siblings) != 1 {
			return invalid("the function %v does not exist, or has siblings", id)
		}
		p.Source = string(stored.Siblings[0].Value)
	default:
		return invalid(`a JavaScript phase needs "source", "name", or "bucket" and "key"`)
	}
	_, err := compile(p.Source)
	return err
}

// Kept returns the numbers of the phases whose results the client gets. With no phases, the inputs are those of 0.
func (j *Job) Kept() (numbers []int) {
	if len(j.phases) == 0 {
		return []int{0}
	}
	for i, p := range j.phases {
		if *p.Keep {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// AppendList appends JSON values as an array.
func AppendList(dst []byte, values [][]byte) []byte {
	dst = append(dst, '[')
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, value...)
	}
	return append(dst, ']')
}

// splitList returns the elements of a JSON array.
func splitList(text []byte) ([][]byte, error) {
	var raw []json.RawMessage
	err := json.Unmarshal(text, &raw)
	values := make([][]byte, len(raw))
	for i := range raw {
		values[i] = raw[i]
	}
	return values, err
}

// marshal is for strings, numbers and JSON texts, which cannot fail.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

// sizeOf counts the slice of each value too.
func sizeOf(values [][]byte) (size int) {
	for _, value := range values {
		size += len(value) + 24
	}
	return size
}
