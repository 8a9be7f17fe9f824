package redis

import (
	"bytes"
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

func lowerByte(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// is reports whether an argument is a word, which is given in lower case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if lowerByte(b) != word[i] {
			return false
		}
	}
	return true
}

// which returns the index of the word that an argument is, or -1.
func which(arg []byte, words ...string) int {
	for i, word := range words {
		if is(arg, word) {
			return i
		}
	}
	return -1
}

func parseInt(arg []byte) (int64, error) {
	if n, ok := resp.ParseInt(arg); ok {
		return n, nil
	}
	return 0, errNotInteger
}

// parseAtLeast gives the same error for a number that is too low as for no number.
func parseAtLeast(arg []byte, least int64, otherwise error) (int64, error) {
	if n, ok := resp.ParseInt(arg); ok && n >= least {
		return n, nil
	}
	return 0, otherwise
}

func parseBetween(arg []byte, least, most int64) (int64, error) {
	n, err := parseInt(arg)
	if err == nil && (n < least || n > most) {
		err = errorf("ERR value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// parseInts reads two arguments, such as the ends of a range.
func parseInts(args [][]byte) (first, second int64, err error) {
	if first, err = parseInt(args[0]); err == nil {
		second, err = parseInt(args[1])
	}
	return first, second, err
}

func parseDatabase(arg []byte) (int, error) {
	n, err := parseBetween(arg, math.MinInt32, math.MaxInt32)
	if err == nil && (n < 0 || n >= structure.Databases) {
		err = errNoDatabase
	}
	return int(n), err
}

// cNumber turns the numbers that C reads into those that Go does, and spoils those that only Go reads.
func cNumber(arg []byte) string {
	digits := bytes.TrimLeft(arg, "+-")
	switch {
	case bytes.IndexByte(arg, '_') >= 0:
		return ""
	case len(digits) > 2 && is(digits[:2], "0x") && !bytes.ContainsAny(digits, "pP"):
		return string(arg) + "p0"
	}
	return string(arg)
}

// parseFloat takes the infinities, and refuses NaN and what a double cannot come near.
func parseFloat(arg []byte) (float64, error) {
	if n, ok := resp.ParseInt(arg); ok {
		return float64(n), nil
	}
	f, err := strconv.ParseFloat(cNumber(arg), 64)
	if exponent := bytes.IndexAny(arg, "eE"); err != nil || math.IsNaN(f) ||
		f == 0 && exponent > 0 && bytes.ContainsAny(arg[:exponent], "123456789") {
		return 0, errNotFloat
	}
	return f, nil
}

// clampRange turns a first and a last index, which count from the end if negative, into a range within length.
func clampRange(first, last, length int64) (from, to int64) {
	if first < 0 {
		first = max(first+length, 0)
	}
	if last < 0 {
		last += length
	}
	if first > last || first >= length {
		return 0, 0
	}
	return first, min(last, length-1) + 1
}

func addInts(a, b int64) (int64, error) {
	if sum := a + b; (sum > a) == (b > 0) {
		return sum, nil
	}
	return 0, errOverflow
}

func cloneArgs(args [][]byte) [][]byte {
	all, clones := bytes.Join(args, nil), make([][]byte, len(args))
	for i, arg := range args {
		clones[i], all = all[:len(arg):len(arg)], all[len(arg):]
	}
	return clones
}
