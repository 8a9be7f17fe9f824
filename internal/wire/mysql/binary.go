//go:build gms_pure_go

package mysql

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/sql"
)

// The types of columns and parameters.
const (
	typeOldDecimal = 0
	typeTiny       = 1
	typeShort      = 2
	typeLong       = 3
	typeFloat      = 4
	typeDouble     = 5
	typeNull       = 6
	typeTimestamp  = 7
	typeLongLong   = 8
	typeInt24      = 9
	typeDate       = 10
	typeTime       = 11
	typeDateTime   = 12
	typeYear       = 13
	typeDecimal    = 246
	typeTinyBlob   = 249
	typeBlob       = 252
	typeVarString  = 253
)

// integerBytes is the width of each type of integer, and 0 for the other types.
var integerBytes = [256]uint64{typeTiny: 1, typeShort: 2, typeYear: 2, typeLong: 4, typeInt24: 4, typeLongLong: 8}

// readArgument returns a value as [sql.Session.Execute] takes it.
func readArgument(f *fields, kind byte, unsigned bool) any {
	if width := integerBytes[kind]; width != 0 {
		n, spare := f.number(width), 64-8*width
		if unsigned {
			return n
		}
		return int64(n<<spare) >> spare
	}
	switch kind {
	case typeNull:
		return nil
	case typeFloat:
		return float64(math.Float32frombits(uint32(f.number(4))))
	case typeDouble:
		return math.Float64frombits(f.number(8))
	case typeDate, typeDateTime, typeTimestamp:
		// As text, so that the engine refuses a day that does not exist. Parts that are left out are zero.
		t := fields{rest: f.counted()}
		date := fmt.Sprintf("%04d-%02d-%02d", t.number(2), t.number(1), t.number(1))
		if kind == typeDate {
			return date
		}
		return date + " " + clock(t.number(1), &t)
	case typeTime:
		t, sign := fields{rest: f.counted()}, ""
		if t.number(1) == 1 {
			sign = "-"
		}
		return sign + clock(24*t.number(4)+t.number(1), &t)
	}
	return stringArgument(kind, f.counted())
}

func clock(hours uint64, t *fields) string {
	text := fmt.Sprintf("%02d:%02d:%02d", hours, t.number(1), t.number(1))
	if micros := t.number(4); micros != 0 {
		text += fmt.Sprintf(".%06d", micros)
	}
	return text
}

func stringArgument(kind byte, b []byte) any {
	const longestDecimal = 100
	if (kind == typeDecimal || kind == typeOldDecimal) && len(b) <= longestDecimal {
		if d, _, err := apd.NewFromString(string(b)); err == nil && d.Form == apd.Finite {
			return d
		}
	}
	// Some drivers send all their bytes with the type of a string.
	if kind >= typeTinyBlob && kind <= typeBlob || !utf8.Valid(b) {
		return append([]byte{}, b...)
	}
	return string(b)
}

// appendBinaryRow appends a row of a prepared statement, given its values as text.
func appendBinaryRow(b []byte, columns []sql.Column, values [][]byte) (_ []byte, err error) {
	const unusedBits = 2
	nulls := len(b) + 1
	b = append(b, make([]byte, 1+(len(values)+unusedBits+7)/8)...)
	for i, value := range values {
		if value == nil {
			b[nulls+(i+unusedBits)/8] |= 1 << ((i + unusedBits) % 8)
		} else if b, err = appendBinary(b, columns[i].Type, value); err != nil {
			return nil, fmt.Errorf("column %s: %w", columns[i].Name, err)
		}
	}
	return b, nil
}

func appendBinary(b []byte, kind byte, text []byte) ([]byte, error) {
	if width := integerBytes[kind]; width != 0 {
		digits, negative := bytes.CutPrefix(text, []byte("-"))
		n, err := strconv.ParseUint(string(digits), 10, 64)
		if negative {
			n = -n
		}
		return binary.LittleEndian.AppendUint64(b, n)[:len(b)+int(width)], err
	}
	switch kind {
	case typeFloat:
		f, err := strconv.ParseFloat(string(text), 32)
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(f))), err
	case typeDouble:
		f, err := strconv.ParseFloat(string(text), 64)
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(f)), err
	case typeDate, typeDateTime, typeTimestamp:
		whole, micros := cutMicros(text)
		n := numbersIn(whole)
		b = append(b, 11, byte(n[0]), byte(n[0]>>8), byte(n[1]), byte(n[2]), byte(n[3]), byte(n[4]), byte(n[5]))
		if len(text) <= len(time.DateOnly) {
			b[len(b)-8] = 4
			return b[:len(b)-3], nil
		}
		return binary.LittleEndian.AppendUint32(b, micros), nil
	case typeTime:
		whole, micros := cutMicros(text)
		whole, negative := bytes.CutPrefix(whole, []byte("-"))
		if b = append(b, 12, 0); negative {
			b[len(b)-1] = 1
		}
		n := numbersIn(whole)
		b = append(binary.LittleEndian.AppendUint32(b, n[0]/24), byte(n[0]%24), byte(n[1]), byte(n[2]))
		return binary.LittleEndian.AppendUint32(b, micros), nil
	}
	return appendCounted(b, text), nil
}

func cutMicros(text []byte) (whole []byte, micros uint32) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := []byte("000000")
	copy(digits, fraction)
	return whole, numbersIn(digits)[0]
}

// numbersIn reads numbers that single characters separate.
func numbersIn(text []byte) (numbers [6]uint32) {
	i := 0
	for _, c := range text {
		if c >= '0' && c <= '9' {
			numbers[i] = 10*numbers[i] + uint32(c-'0')
		} else if i++; i == len(numbers) {
			break
		}
	}
	return numbers
}
