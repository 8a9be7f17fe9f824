package mapreduce

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dop251/goja"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/sandbox"
)

//go:embed prelude.js
var preludeSource string

var prelude = sync.OnceValue(func() *goja.Program { return goja.MustCompile("prelude", preludeSource, true) })

// BuiltIns names the JavaScript functions that a phase may ask for.
var BuiltIns = []string{
	"Riak.mapValues", "Riak.mapValuesJson", "Riak.mapByFields", "Riak.filterNotFound", "Riak.reduceSum", "Riak.reduceMin",
	"Riak.reduceMax", "Riak.reduceSort", "Riak.reduceNumericSort", "Riak.reduceLimit", "Riak.reduceSlice",
}

func (p *phase) useBuiltIn() error {
	if !slices.Contains(BuiltIns, p.Name) {
		return invalid("%.100q is not a built-in function", p.Name)
	}
	// Riak evaluates the comparison when it runs, and a script here cannot.
	var comparison string
	if p.Source = p.Name; p.Name == "Riak.reduceSort" && json.Unmarshal(p.Arg, &comparison) == nil && comparison != "" {
		p.Source = "(values) => Riak.reduceSort(values, " + expression(comparison) + ")"
	}
	return nil
}

func expression(source string) string { return "(" + strings.TrimRight(source, "; \t\r\n") + "\n)" }

func compile(source string) (*goja.Program, error) {
	if len(source) > sandbox.MaxCodeBytes {
		return nil, invalid("a JavaScript function may be at most %d bytes long", sandbox.MaxCodeBytes)
	}
	program, err := sandbox.Compile(expression(source))
	if err != nil {
		return nil, invalid("%.1000v", err)
	}
	return program, nil
}

// caller runs a function on JSON values, and returns the elements of its result. A failure ends [withScript].
type caller func(args ...[]byte) [][]byte

// withScript does work with a function, in an interpreter that lasts no longer, so that the watchdog sees all it keeps.
func withScript(ctx context.Context, source string, work func(caller) error) error {
	program, err := compile(source)
	if err != nil {
		return err
	}
	m, entry, err := sandbox.New(prelude())
	if err != nil {
		return err
	}
	invoke, _ := goja.AssertFunction(entry)
	thrown := m.Run(ctx, func() {
		function := sandbox.Must(m.VM.RunProgram(program))
		err = work(func(args ...[]byte) [][]byte {
			values := []goja.Value{function}
			for _, arg := range args {
				values = append(values, m.VM.ToValue(cmp.Or(string(arg), "null")))
			}
			text := sandbox.Must(invoke(goja.Undefined(), values...)).String()
			if len(text) > MaxHeldBytes {
				sandbox.Check(fmt.Errorf("its result is over %d MiB", MaxHeldBytes>>20))
			}
			return sandbox.Must(splitList([]byte(text)))
		})
	})
	if thrown != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", object.ErrScript, thrown))
	}
	return err
}
