// Package script runs the JavaScript of $function, $where and $accumulator.
//   - A script can reach no file, socket or other operation's data: each operator has an
//     interpreter of its own, with the language's built-ins and the BSON types and nothing else.
//   - Like its [eval.Env], nothing here is safe for concurrent use.
//   - Package sandbox stops a script that runs or allocates without end.
package script

import (
	"context"
	_ "embed"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/dop251/goja"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/sandbox"
)

//go:embed prelude.js
var preludeSource string

var prelude = sync.OnceValue(func() *goja.Program { return goja.MustCompile("prelude", preludeSource, true) })

// startsWithFunction skips comments to find the keyword.
var startsWithFunction = regexp.MustCompile(`^(?s:\s|//[^\n]*\n|/\*.*?\*/)*function\b`)

// Function is a compiled JavaScript function.
type Function struct {
	machine *machine
	program *goja.Program
	// callable is nil until the first call.
	callable goja.Callable
}

// Compile takes a function, the body of one, or an expression.
func Compile(code string, env *eval.Env) (*Function, error) {
	return (&machine{env: env}).compile(code)
}

func (m *machine) compile(code string) (*Function, error) {
	if len(code) > sandbox.MaxCodeBytes {
		return nil, errcode.New(errcode.JSInterpreterFailure, "a JavaScript function may be at most %d bytes long", sandbox.MaxCodeBytes)
	}
	trimmed := strings.TrimRight(code, "; \t\r\n")
	forms := []string{"(function() { return (" + trimmed + "\n) })", "(function() {" + code + "\n})"}
	if startsWithFunction.MatchString(code) {
		forms[0] = "(" + trimmed + "\n)"
	}
	var failure error
	for _, source := range forms {
		program, err := sandbox.Compile(source)
		if err == nil {
			return &Function{machine: m, program: program}, nil
		}
		failure = err
	}
	return nil, errcode.New(errcode.JSInterpreterFailure, "%.1000v", failure)
}

// Call runs f with the elements of an array as its arguments.
func (f *Function) Call(args bson.Doc) (result bson.Value, err error) {
	m := f.machine
	err = m.run(func() { result = m.export(f.call(goja.Undefined(), m.importAll(args)...)) })
	return result, err
}

// Test runs f with a document as both this and obj, and reports whether the result is true.
func (f *Function) Test(doc bson.Value) (passed bool, err error) {
	m := f.machine
	err = m.run(func() {
		this := m.importValue(doc)
		check(m.vm.Set("obj", this))
		passed = f.call(this).ToBoolean()
	})
	return passed, err
}

// call may be used only within [machine.run].
func (f *Function) call(this goja.Value, args ...goja.Value) goja.Value {
	if f.callable == nil {
		var ok bool
		if f.callable, ok = goja.AssertFunction(must(f.machine.vm.RunProgram(f.program))); !ok {
			fail("the code is not a function")
		}
	}
	return must(f.callable(this, args...))
}

// machine is an interpreter. It starts when it is first needed.
type machine struct {
	env *eval.Env
	vm  *goja.Runtime
	box *sandbox.Machine
	// types holds the prelude's constructors, out of a script's reach.
	types *goja.Object
	// origins holds the document that each object of the current run was made from.
	origins map[*goja.Object]bson.Doc
}

func check(err error) { sandbox.Check(err) }

func must[T any](v T, err error) T { return sandbox.Must(v, err) }

func fail(format string, args ...any) {
	check(errcode.New(errcode.JSInterpreterFailure, format, args...))
}

// run does work that uses the interpreter, under the watchdog.
func (m *machine) run(work func()) (err error) {
	if err := m.env.Check(); err != nil {
		return err
	}
	if m.box == nil {
		if m.box, m.types, err = sandbox.New(prelude()); err != nil {
			return err
		}
		m.vm, m.origins = m.box.VM, map[*goja.Object]bson.Doc{}
	}
	defer clear(m.origins)
	switch err := m.box.Run(m.env.Context, work); {
	case err == nil || errcode.Of(err) != 0:
		return err
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return eval.Stopped(m.env.Context)
	case errors.Is(err, sandbox.ErrTooLong):
		return errcode.New(errcode.Interrupted, "%v", err)
	default:
		return errcode.New(errcode.JSInterpreterFailure, "%v", err)
	}
}
