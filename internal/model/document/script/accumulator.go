package script

import (
	"github.com/dop251/goja"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Reducer is the functions of one $accumulator, which all of its groups share.
type Reducer struct {
	machine                    *machine
	init, accumulate, finalize *Function
}

// CompileReducer compiles the functions of $accumulator. Finalize may be empty. There is no
// merge, because a group is always reduced in one place.
func CompileReducer(init, accumulate, finalize string, env *eval.Env) (r *Reducer, err error) {
	r = &Reducer{machine: &machine{env: env}}
	if r.init, err = r.machine.compile(init); err != nil {
		return nil, err
	}
	if r.accumulate, err = r.machine.compile(accumulate); err != nil {
		return nil, err
	}
	if finalize != "" {
		r.finalize, err = r.machine.compile(finalize)
	}
	return r, err
}

// New returns the accumulator for one group, given the value of initArgs. Each value that is
// added to it is a value of accumulateArgs.
func (r *Reducer) New(initArgs bson.Value) (accum.Accumulator, error) {
	if initArgs.Type != bson.TypeArray {
		return nil, errcode.New(4544711, "$accumulator needs an array as 'initArgs', but found %s", initArgs.Type)
	}
	initial, err := r.init.Call(initArgs.Doc())
	return &accumulator{Reducer: r, initial: initial, state: initial}, err
}

// accumulator keeps its state as BSON, so that its size is known. Arguments wait until they
// outweigh the state, so that copying it in and out adds no more than a constant factor.
type accumulator struct {
	*Reducer
	initial, state bson.Value
	pending        []bson.Doc
	pendingBytes   int
}

const minBatchBytes = 1 << 10

func (a *accumulator) Add(args bson.Value) error {
	if args.Type != bson.TypeArray {
		return errcode.New(4544712, "$accumulator needs an array as 'accumulateArgs', but found %s", args.Type)
	}
	a.pending = append(a.pending, args.Doc().Clone())
	if a.pendingBytes += args.Size(); a.pendingBytes < max(a.state.Size(), minBatchBytes) {
		return nil
	}
	return a.flush()
}

func (a *accumulator) flush() error {
	m := a.machine
	return m.run(func() {
		state := m.importValue(a.state)
		for _, args := range a.pending {
			state = a.accumulate.call(goja.Undefined(), append([]goja.Value{state}, m.importAll(args)...)...)
		}
		a.state, a.pending, a.pendingBytes = m.export(state), nil, 0
	})
}

func (a *accumulator) Result() (bson.Value, error) {
	if err := a.flush(); err != nil || a.finalize == nil {
		return a.state, err
	}
	return a.finalize.Call(bson.ArrayOf(a.state).Doc())
}

func (a *accumulator) Bytes() int {
	const sliceBytes = 24
	return a.initial.Size() + a.state.Size() + a.pendingBytes + sliceBytes*len(a.pending)
}

func (a *accumulator) Reset() { a.state, a.pending, a.pendingBytes = a.initial, nil, 0 }
