package script

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/sandbox"
)

// How values pass in and out is tested against MongoDB's answers in package expr.

func call(code string, env *eval.Env) (bson.Value, error) {
	f, err := Compile(code, env)
	if err != nil {
		return bson.Missing, err
	}
	return f.Call(nil)
}

func TestWhereSeesTheDocument(t *testing.T) {
	for code, want := range map[string]bool{
		"this.a > 1":                          true,
		"obj.a == 2;":                         true,
		"var b = this.b; return b.c === 'x'":  true,
		"/* why */ function() { return 0 }":   false,
		"function() { return this.missing; }": false,
	} {
		f, err := Compile(code, &eval.Env{})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := f.Test(bson.Document(bson.MustJSON(`{"a": 2, "b": {"c": "x"}}`))); got != want || err != nil {
			t.Errorf("%s = %v, %v; want %v", code, got, err, want)
		}
	}
}

func TestRunawayScriptsFail(t *testing.T) {
	for code, want := range map[string]string{
		"function f() { return f() }":                           "too much recursion",
		"function f() { return [1].map(f) }":                    "too much recursion",
		"var a = []; a[0] = a; return a.flat(Infinity)":         "too much recursion",
		"var o = {}; o.o = o; return o":                         "cycle",
		"var a = []; a.length = 4e9; return a":                  "bytes long",
		"for (var a = [];;) a.push('x'.repeat(1e7))":            "Out of memory",
		"'x'.repeat(1e10)":                                      "RangeError",
		"new Array(4e9).fill(0)":                                "RangeError",
		"JSON.parse('['.repeat(1e6))":                           "RangeError",
		"/^(?=a)(a+)+$/.test('a'.repeat(60) + '!')":             "match timeout",
		"('a'.repeat(60) + '!').replace(/^(?=a)(a+)+$/g, '')":   "match timeout",
		"var f = function() { return 10n ** 1000000000n }":      "BigInt is not supported",
		"BigInt('10n')":                                         "not defined",
		"new Uint8Array(1e10)":                                  "not defined",
		"(function() {}).constructor('1')":                      "not supported",
		"throw { toString() { throw 1 } }":                      "uncaught exception",
		"return { get a() { throw new Error('from getter') } }": "from getter",
		"return NumberLong('x')":                                "not a valid long",
		strings.Repeat("(", sandbox.MaxCodeBytes+1):             "bytes long",
	} {
		if _, err := call(code, &eval.Env{}); errcode.Of(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", code, err, want)
		}
	}
}

func TestScriptsStopWithTheirOperation(t *testing.T) {
	for _, code := range []string{
		"for (;;) {}",
		"for (;;) { try { for (;;) {} } catch (e) {} }",
		"return { get a() { for (;;) {} } }",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := call(code, &eval.Env{Context: ctx}); errcode.Of(err) != errcode.MaxTimeMSExpired {
			t.Errorf("%s: got %v, want a timeout", code, err)
		}
		cancel()
	}
}

func TestSourceMapsAreNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "broken.map")
	if err := os.WriteFile(path, []byte("not a source map"), 0o600); err != nil {
		t.Fatal(err)
	}
	if v, err := call("return 1\n//# sourceMappingURL=file://"+path, &eval.Env{}); err != nil || v.Double() != 1 {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestAccumulatorsKeepSeparateStates(t *testing.T) {
	r, err := CompileReducer("function(first) { return [first] }", "function(all, n) { all.push(n); return all }",
		"function(all) { return Array.sum(all) }", &eval.Env{})
	if err != nil {
		t.Fatal(err)
	}
	for _, first := range []int{0, 5} {
		a, err := r.New(bson.ArrayOf(bson.Int(first)))
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			for n := range 1000 {
				if err := a.Add(bson.ArrayOf(bson.Int(n))); err != nil {
					t.Fatal(err)
				}
			}
			if got, err := a.Result(); err != nil || got.Double() != float64(499500+first) {
				t.Errorf("got %v, %v", got, err)
			}
			a.Reset()
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("function(a) { return a + 1 }")
	f.Add("// why\nthis.a > 1;")
	f.Fuzz(func(t *testing.T, code string) {
		if _, err := Compile(code, &eval.Env{}); err != nil && errcode.Of(err) != errcode.JSInterpreterFailure {
			t.Fatal(err)
		}
	})
}
