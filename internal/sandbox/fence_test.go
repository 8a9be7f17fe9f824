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
	for source, want := range map[string]string{
		`[].forEach.call({length: 2**53 - 1}, isNaN)`:                   refused,
		`[].shift.call({length: 2**53 - 1})`:                            refused,
		`new Array(2**32 - 1).some(isNaN)`:                              refused,
		`[].concat(new Array(2**32 - 1))`:                               refused,
		`isNaN.apply(null, {length: 2**32 - 1})`:                        refused,
		`Reflect.apply(isNaN, null, {length: 2**32 - 1})`:               refused,
		`Reflect.construct(Array, {length: 2**32 - 1})`:                 refused,
		`String.raw({raw: {length: 2**53 - 1}})`:                        refused,
		`var n = 0; throw "x".repeat({valueOf: () => n++ ? 2**40 : 2})`: "xx",
		`new Set(new Array(2**32 - 1))`:                                 stopped,
		`[...new Array(2**32 - 1)]`:                                     stopped,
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
			t.Errorf("%s gives %v", source, err)
		}
	}
}
