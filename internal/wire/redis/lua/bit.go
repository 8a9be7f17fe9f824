package lua

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

// word rounds an argument to 32 bits, by the addition that LuaBitOp uses.
func word(c interp.Call, n int) uint32 {
	return uint32(math.Float64bits(c.Number(n) + (1<<52 + 1<<51)))
}

func returnWord(c interp.Call, w uint32) int { return c.Return(interp.Int(int(int32(w)))) }

func bitLibrary() *interp.Table {
	unary := func(f func(uint32) uint32) interp.Native {
		return func(c interp.Call) int { return returnWord(c, f(word(c, 1))) }
	}
	shift := func(f func(uint32, int) uint32) interp.Native {
		return func(c interp.Call) int { return returnWord(c, f(word(c, 1), int(word(c, 2)&31))) }
	}
	fold := func(f func(a, b uint32) uint32) interp.Native {
		return func(c interp.Call) int {
			w := word(c, 1)
			for n := 2; n <= len(c.Args); n++ {
				w = f(w, word(c, n))
			}
			return returnWord(c, w)
		}
	}
	return interp.NewLibrary(map[string]interp.Native{
		"tobit":   unary(func(w uint32) uint32 { return w }),
		"bnot":    unary(func(w uint32) uint32 { return ^w }),
		"bswap":   unary(bits.ReverseBytes32),
		"band":    fold(func(a, b uint32) uint32 { return a & b }),
		"bor":     fold(func(a, b uint32) uint32 { return a | b }),
		"bxor":    fold(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  shift(func(w uint32, n int) uint32 { return w << n }),
		"rshift":  shift(func(w uint32, n int) uint32 { return w >> n }),
		"arshift": shift(func(w uint32, n int) uint32 { return uint32(int32(w) >> n) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(w uint32, n int) uint32 { return bits.RotateLeft32(w, -n) }),
		"tohex":   toHex,
	})
}

func toHex(c interp.Call) int {
	text, digits := fmt.Sprintf("%08x", word(c, 1)), 8
	if len(c.Args) > 1 {
		digits = int(int32(word(c, 2)))
	}
	if digits < 0 {
		text, digits = strings.ToUpper(text), -digits
	}
	return c.Return(text[8-min(digits, 8):])
}
