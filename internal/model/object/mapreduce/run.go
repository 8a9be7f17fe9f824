package mapreduce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/object"
)

const (
	batchInputs = 256
	// minReduceBytes is how much waits before a reduce function runs early. It then waits for as much as it has kept, so
	// that the work stays linear.
	minReduceBytes = 1 << 20
)

// run is a job under way.
type run struct {
	*Job
	ctx  context.Context
	emit func(phase int, results [][]byte) error
	held []held
}

// held is what waits in a phase.
type held struct {
	inputs []object.MapInput
	// reduced is what the function returned last, and fresh what has come since.
	reduced, fresh           [][]byte
	reducedBytes, freshBytes int
}

// Run gives emit the results of the kept phases, some at a time and never none.
func (j *Job) Run(ctx context.Context, emit func(phase int, results [][]byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	r := &run{j, ctx, emit, make([]held, len(j.phases))}
	err := j.inputs(ctx, func(inputs []object.MapInput) error {
		if len(j.phases) > 0 && j.phases[0].Kind != "reduce" {
			return r.queue(0, inputs)
		}
		values := make([][]byte, len(inputs))
		for i, input := range inputs {
			values[i] = inputJSON(input)
		}
		if len(j.phases) == 0 && len(values) > 0 {
			return emit(0, values)
		}
		return r.push(0, values)
	})
	for i := 0; i < len(j.phases) && err == nil; i++ {
		if j.phases[i].Kind != "reduce" {
			err = r.mapHeld(i)
		} else if err = r.reduceHeld(i); err == nil {
			err = r.pass(i, r.held[i].reduced)
		}
		r.held[i] = held{}
	}
	return err
}

// pass hands on the results of a phase.
func (r *run) pass(i int, results [][]byte) error {
	if len(results) > 0 && *r.phases[i].Keep {
		if err := r.emit(i, results); err != nil {
			return err
		}
	}
	return r.push(i+1, results)
}

func (r *run) push(i int, values [][]byte) error {
	if i == len(r.phases) {
		return nil
	}
	if r.phases[i].Kind != "reduce" {
		inputs := make([]object.MapInput, 0, len(values))
		for _, value := range values {
			if input, err := parseInput(value); err == nil {
				inputs = append(inputs, input)
			} else if !isNotFound(value) {
				return fmt.Errorf("%w: phase %d was given %.100s, which is not a bucket and a key", object.ErrScript, i, value)
			}
		}
		return r.queue(i, inputs)
	}
	h := &r.held[i]
	h.fresh, h.freshBytes = append(h.fresh, values...), h.freshBytes+sizeOf(values)
	if h.freshBytes >= max(h.reducedBytes, minReduceBytes) && !r.phases[i].reducesOnce() {
		if err := r.reduceHeld(i); err != nil {
			return err
		}
	}
	if h.reducedBytes+h.freshBytes > MaxHeldBytes {
		return errTooMuch
	} else if headroom.Short(h.reducedBytes + h.freshBytes) {
		return headroom.ErrShort
	}
	return r.ctx.Err()
}

func (p *phase) reducesOnce() bool {
	var arg struct {
		Once bool `json:"reduce_phase_only_1"`
	}
	return json.Unmarshal(p.Arg, &arg) == nil && arg.Once
}

func (r *run) queue(i int, inputs []object.MapInput) error {
	for _, input := range inputs {
		if err := r.permit(input.ID.Bucket); err != nil {
			return err
		}
		if r.held[i].inputs = append(r.held[i].inputs, input); len(r.held[i].inputs) == batchInputs {
			if err := r.mapHeld(i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) mapHeld(i int) error {
	inputs, p := r.held[i].inputs, &r.phases[i]
	if r.held[i].inputs = nil; len(inputs) == 0 {
		return nil
	}
	outputs, err := r.store.Map(r.ctx, object.MapTask{Phase: marshal(p), Inputs: inputs})
	if err = cmp.Or(r.ctx.Err(), err); err != nil {
		return fmt.Errorf("phase %d: %w", i, err)
	}
	var results [][]byte
	for n, output := range outputs {
		if results = append(results, output.Results...); !output.Found {
			results = append(results, p.missing(inputs[n])...)
		}
	}
	if sizeOf(results) > MaxHeldBytes { // no mapper has counted what stands in for the missing objects
		return errTooMuch
	}
	return r.pass(i, results)
}

func (r *run) reduceHeld(i int) (err error) {
	h, p := &r.held[i], &r.phases[i]
	if p.Language == "erlang" {
		h.reduced, err = erlangReduces[p.Function](h.reduced, h.fresh)
	} else {
		err = withScript(r.ctx, p.Source, func(call caller) error {
			h.reduced = call(AppendList(nil, slices.Concat(h.reduced, h.fresh)), p.Arg)
			return nil
		})
	}
	if h.fresh, h.freshBytes, h.reducedBytes = nil, 0, sizeOf(h.reduced); err != nil {
		return fmt.Errorf("phase %d: %w", i, err)
	}
	return nil
}
