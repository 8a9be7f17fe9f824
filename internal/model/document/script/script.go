// Package script runs the JavaScript of $function, $where and $accumulator.
//   - A script can reach no file, socket or other operation's data: each operator has an
//     interpreter of its own, with the language's built-ins and the BSON types and nothing else.
//   - Like its [eval.Env], nothing here is safe for concurrent use.
//   - A script is stopped soon after its operation ends, it has run for [maxRunTime] or it has
//     grown the heap by [maxHeapGrowthBytes]: between calls of built-ins, never within one.
//     Those that could take long are bounded or refused (fence.go, prelude.js).
package script

import (
	_ "embed"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

const (
	// maxCodeBytes bounds a function's source.
	maxCodeBytes = 1 << 20
	// maxCallDepth bounds recursion in a script.
	maxCallDepth = 2000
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
	if len(code) > maxCodeBytes {
		return nil, errcode.New(errcode.JSInterpreterFailure, "a JavaScript function may be at most %d bytes long", maxCodeBytes)
	}
	trimmed := strings.TrimRight(code, "; \t\r\n")
	forms := []string{"(function() { return (" + trimmed + "\n) })", "(function() {" + code + "\n})"}
	if startsWithFunction.MatchString(code) {
		forms[0] = "(" + trimmed + "\n)"
	}
	var failure error
	for _, source := range forms {
		// A source map comment would make the parser read a file.
		tree, err := goja.Parse("", source, parser.WithDisableSourceMaps)
		if err == nil && hasBigInt(source, tree) {
			err = errBigInt
		}
		if err == nil {
			var program *goja.Program
			if program, err = goja.CompileAST(tree, false); err == nil {
				return &Function{machine: m, program: program}, nil
			}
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
	env      *eval.Env
	vm       *goja.Runtime
	watchdog watchdog
	// types holds the prelude's constructors, out of a script's reach.
	types *goja.Object
	// origins holds the document that each object of the current run was made from.
	origins map[*goja.Object]bson.Doc
}

// abort carries an error up to [machine.run]. Reading a property can run a script, so goja
// reports failures by panicking, and the code that shares a stack with it does the same.
type abort struct{ err error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func fail(format string, args ...any) {
	check(errcode.New(errcode.JSInterpreterFailure, format, args...))
}

// run does work that uses the interpreter, under the watchdog.
func (m *machine) run(work func()) (err error) {
	if err := m.env.Check(); err != nil {
		return err
	}
	if m.vm == nil {
		m.vm, m.origins = goja.New(), map[*goja.Object]bson.Doc{}
		m.vm.SetParserOptions(parser.WithDisableSourceMaps)
		m.vm.SetMaxCallStackSize(maxCallDepth)
		types, err := m.vm.RunProgram(prelude())
		if err != nil {
			return err
		}
		m.types = types.ToObject(m.vm)
	}
	m.watchdog.start(m.env.Context, m.vm)
	defer m.watchdog.stop()
	defer clear(m.origins)
	thrown := m.protect(work)
	if exception, ok := errors.AsType[*goja.Exception](thrown); ok {
		// Describing what was thrown may call its toString, and that may throw in turn.
		message := "uncaught exception"
		_ = m.protect(func() { message = exception.Value().String() })
		return errcode.New(errcode.JSInterpreterFailure, "%.1000s", message)
	}
	return thrown
}

// protect turns whatever ends work early into an error.
func (m *machine) protect(work func()) (err error) {
	defer func() {
		cause := recover()
		if a, ok := cause.(abort); ok {
			cause = a.err
		}
		switch cause := cause.(type) {
		case nil:
		case *goja.InterruptedError:
			err = cause.Unwrap()
		case *goja.StackOverflowError:
			err = errcode.New(errcode.JSInterpreterFailure, "InternalError: too much recursion")
		case *goja.Exception:
			err = cause
		case *errcode.Error:
			err = cause
		default:
			err = errcode.New(errcode.JSInterpreterFailure, "the JavaScript interpreter failed: %.1000v", cause)
		}
	}()
	if exception := m.vm.Try(work); exception != nil {
		return exception
	}
	return nil
}
