package sandbox

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/dop251/goja"
)

func TestBuiltInsCannotOutlastARequest(t *testing.T) {
	const refused, stopped = "would work on more than", "deadline exceeded"
	const changing = `var n = 0, size = () => n++ ? 2**53 - 1 : 1, list = {get length() { return size() }}; `
	const long = `var s = "x".repeat(2**20); `
	for source, want := range map[string]string{
		`[].forEach.call({length: 2**53 - 1}, isNaN)`:                          refused,
		`[].shift.call({length: 2**53 - 1})`:                                   refused,
		`new Array(2**32 - 1).some(isNaN)`:                                     refused,
		`[].concat(new Array(2**32 - 1))`:                                      refused,
		`isNaN.apply(null, {length: 2**32 - 1})`:                               refused,
		`Reflect.apply(isNaN, null, {length: 2**32 - 1})`:                      refused,
		`Reflect.construct(Array, {length: 2**32 - 1})`:                        refused,
		`String.raw({raw: {length: 2**53 - 1}})`:                               refused,
		`var n = 0; throw "x".repeat({valueOf: () => n++ ? 2**40 : 2})`:        "xx",
		`new Set(new Array(2**32 - 1))`:                                        stopped,
		changing + `[].forEach.call(list, isNaN)`:                              "getter",
		changing + `[].indexOf.call(Object.create(list), 1)`:                   "getter",
		changing + `isNaN.apply(null, list)`:                                   "getter",
		changing + `Array.from(list)`:                                          "getter",
		changing + `[].join.call({length: {valueOf: size}})`:                   "an object for length",
		changing + `list[Symbol.isConcatSpreadable] = true; [].concat(list)`:   "getter",
		`var a = []; a.join({toString() { a.length = 2**32 - 1; return "" }})`: refused,
		`[0].flatMap(() => new Array(2**32 - 1))`:                              refused,
		long + `s.replace(/x/, "$'".repeat(99))`:                               refused,
		long + `/x/[Symbol.replace](s, "$'".repeat(99))`:                       refused,
		long + `"x".repeat(99).replace(/x/g, s)`:                               refused,
		long + `"x".repeat(99).replaceAll("", s.toString.bind(s))`:             refused,
		long + `Array(99).fill(s).join("")`:                                    refused,
		long + `"".concat(...Array(99).fill(s))`:                               refused,
		long + `(s.repeat(16) + s).split("")`:                                  refused,
		long + `[...s.repeat(16)]`:                                             stopped,
		long + "`" + strings.Repeat("${s}", 2000) + "`":                        stopped,
		`[...new Array(2**32 - 1)]`:                                            stopped,
	} {
		m, _, err := New(goja.MustCompile("", "({})", true))
		if err != nil {
			t.Fatal(err)
		}
		limit := time.Minute
		if want == stopped {
			limit = 20 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		err = m.Run(ctx, func() { Must(m.VM.RunProgram(Must(Compile(source)))) })
		cancel()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s gives %v", source, err)
		}
	}
}

// A long text takes the fence's own way through a replacement.
func TestFencesChangeNoResult(t *testing.T) {
	const pad, template = `var pad = "-".repeat(9000); `, "\"[$$|$&|$`|$'|$0|$1|$2|$3|$01|$10|$00|$<one>|$<none>|$x|$<one|$\""
	for _, source := range []string{
		pad + `(pad + "abé ac").replace(/(?<one>a)(b)?/g, ` + template + `)`,
		pad + `("ab" + pad).replace(/(a)/, ` + template + `)`,
		pad + `("abab" + pad).replaceAll("b", ` + template + `)`,
		`"abab".replace(/(a)(x)?/g, (...args) => args.join("/")) + "ab".replace("a", 1) + "ab".replace("a")`,
		`var a = [1, null, , [2, [3]], "x"]; a.push(a); [a.join(), a.join(null), a.join(""), [].join.call("ab", 0)].join(";")`,
		`JSON.stringify(["a,b,c".split(","), "a,b,c".split(/,/, 2), "ab".split(), "ab".split("", -1), "a".concat(1, null, [2])])`,
		`class Stack { get length() { return 1 } *[Symbol.iterator]() { yield 1 } }; JSON.stringify([Array.from(new Stack), Array.from({length: 2})])`,
		`JSON.stringify([[].concat({length: {cm: 3}}, [1], "ab"), [1, 2].flatMap((n, i) => [n, [i]]), [[1, [2]]].flat(2), [..."a😀"]])`,
		`(function () { return [].slice.call(arguments, 1) + Math.max.apply(null, arguments) })(1, 2, 3)`,
		"var n = 0; `<" + strings.Repeat("${n++}-${[n]}", 43) + "${n}>` + String.raw`${1}a${2}${3}${4}${5}\\n`",
	} {
		want, err := goja.New().RunString(source)
		if err != nil {
			t.Fatal(source, err)
		}
		m, _, err := New(goja.MustCompile("", "({})", true))
		if err != nil {
			t.Fatal(err)
		}
		var got string
		err = m.Run(t.Context(), func() { got = Must(m.VM.RunProgram(Must(Compile(source)))).String() })
		if err != nil || got != want.String() {
			t.Errorf("%s gives %.300s, %v; want %.300s", source, got, err, want)
		}
	}
}
