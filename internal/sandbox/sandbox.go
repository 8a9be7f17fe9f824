// Package sandbox runs the JavaScript that clients send.
//   - A script can reach no file, socket or other request's data: a [Machine] has the language's built-ins, what its
//     prelude adds, and nothing else.
//   - A script is stopped soon after its request ends, it has run for [maxRunTime] or it has grown the heap by
//     [maxHeapGrowthBytes]: between calls of built-ins, never within one. Those that could take long are bounded
//     or refused (fence.go, fence.js).
//   - A Machine is not safe for concurrent use.
package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

const (
	// MaxCodeBytes is the most source that a caller should give [Compile].
	MaxCodeBytes = 1 << 20
	// maxCallDepth bounds recursion in a script.
	maxCallDepth = 2000
)

//go:embed fence.js
var fenceSource string

var fence = sync.OnceValue(func() *goja.Program { return goja.MustCompile("fence", fenceSource, true) })

// Compile parses a client's source.
func Compile(source string) (*goja.Program, error) {
	// A source map comment would make the parser read a file.
	tree, err := goja.Parse("", source, parser.WithDisableSourceMaps)
	if err == nil {
		err = vet(source, tree)
	}
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, false)
}

// Machine is an interpreter.
type Machine struct {
	// VM may be used only within [Machine.Run].
	VM       *goja.Runtime
	watchdog watchdog
}

// New returns a machine and the value of its prelude, which runs before the built-ins are fenced in.
func New(prelude *goja.Program) (*Machine, *goja.Object, error) {
	vm := goja.New()
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetMaxCallStackSize(maxCallDepth)
	value, err := vm.RunProgram(prelude)
	if err == nil {
		_, err = vm.RunProgram(fence())
	}
	if err != nil {
		return nil, nil, err
	}
	return &Machine{VM: vm}, value.ToObject(vm), nil
}

// abort carries an error up to [Machine.Run]. Reading a property can run a script, so goja
// reports failures by panicking, and the code that shares a stack with it does the same.
type abort struct{ err error }

// Check ends the work of [Machine.Run] if there is an error.
func Check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// Must is [Check] for a call that has a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Run does work that uses the interpreter, under the watchdog. Its error is one that was given to [Check], that of
// ctx, [ErrTooLong], or an account of how the script failed. Ctx may be nil.
func (m *Machine) Run(ctx context.Context, work func()) error {
	m.watchdog.start(ctx, m.VM)
	defer m.watchdog.stop()
	thrown := m.protect(work)
	if exception, ok := errors.AsType[*goja.Exception](thrown); ok {
		// Describing what was thrown may call its toString, and that may throw in turn.
		message := "uncaught exception"
		_ = m.protect(func() { message = exception.Value().String() })
		return fmt.Errorf("%.1000s", message)
	}
	return thrown
}

// protect turns whatever ends work early into an error.
func (m *Machine) protect(work func()) (err error) {
	defer func() {
		cause := recover()
		a, aborted := cause.(abort)
		if aborted {
			cause, err = a.err, a.err
		}
		switch cause := cause.(type) {
		case nil:
		case *goja.InterruptedError:
			err = cause.Unwrap()
		case *goja.StackOverflowError:
			err = errors.New("InternalError: too much recursion")
		case *goja.Exception:
			err = cause
		default:
			if !aborted {
				err = fmt.Errorf("the JavaScript interpreter failed: %.1000v", cause)
			}
		}
	}()
	if exception := m.VM.Try(work); exception != nil {
		return exception
	}
	return nil
}
