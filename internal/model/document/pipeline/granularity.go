package pipeline

import (
	"math"
	"sort"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// rounder moves a number that is not negative to the next of a series, strictly above or below it.
// Zero and infinity stay as they are.
type rounder interface {
	up(v bson.Value) bson.Value
	down(v bson.Value) bson.Value
}

// One decade of the preferred numbers of ISO 3 (Renard) and IEC 60063 (E).
var (
	r20 = series{100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900}
	r80 = series{
		100, 103, 106, 109, 112, 115, 118, 122, 125, 128, 132, 136, 140, 145, 150, 155, 160, 165, 170, 175,
		180, 185, 190, 195, 200, 206, 212, 218, 224, 230, 236, 243, 250, 258, 265, 272, 280, 290, 300, 307,
		315, 325, 335, 345, 355, 365, 375, 387, 400, 412, 425, 437, 450, 462, 475, 487, 500, 515, 530, 545,
		560, 580, 600, 615, 630, 650, 670, 690, 710, 730, 750, 775, 800, 825, 850, 875, 900, 925, 950, 975,
	}
	e24  = series{10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91}
	e192 = series{
		100, 101, 102, 104, 105, 106, 107, 109, 110, 111, 113, 114, 115, 117, 118, 120, 121, 123, 124, 126,
		127, 129, 130, 132, 133, 135, 137, 138, 140, 142, 143, 145, 147, 149, 150, 152, 154, 156, 158, 160,
		162, 164, 165, 167, 169, 172, 174, 176, 178, 180, 182, 184, 187, 189, 191, 193, 196, 198, 200, 203,
		205, 208, 210, 213, 215, 218, 221, 223, 226, 229, 232, 234, 237, 240, 243, 246, 249, 252, 255, 258,
		261, 264, 267, 271, 274, 277, 280, 284, 287, 291, 294, 298, 301, 305, 309, 312, 316, 320, 324, 328,
		332, 336, 340, 344, 348, 352, 357, 361, 365, 370, 374, 379, 383, 388, 392, 397, 402, 407, 412, 417,
		422, 427, 432, 437, 442, 448, 453, 459, 464, 470, 475, 481, 487, 493, 499, 505, 511, 517, 523, 530,
		536, 542, 549, 556, 562, 569, 576, 583, 590, 597, 604, 612, 619, 626, 634, 642, 649, 657, 665, 673,
		681, 690, 698, 706, 715, 723, 732, 741, 750, 759, 768, 777, 787, 796, 806, 816, 825, 835, 845, 856,
		866, 876, 887, 898, 909, 920, 931, 942, 953, 965, 976, 988,
	}
)

var granularities = map[string]rounder{
	"R5": series{10, 16, 25, 40, 63}, "R10": r20.every(2), "R20": r20, "R40": r80.every(2), "R80": r80,
	"E6": e24.every(4), "E12": e24.every(2), "E24": e24, "E48": e192.every(4), "E96": e192.every(2), "E192": e192,
	"1-2-5": series{10, 20, 50}, "POWERSOF2": powersOfTwo{},
}

func checkRoundable(v bson.Value) error {
	switch {
	case !v.IsNumber():
		return errcode.New(40258, "$bucketAuto can specify a 'granularity' with numeric boundaries only, but found a %s", v.Type)
	case v.IsNaN():
		return errcode.New(40259, "$bucketAuto can specify a 'granularity' with numeric boundaries only, but found a NaN")
	case !isNotNegative(v):
		return errcode.New(40260, "$bucketAuto can specify a 'granularity' with non-negative numbers only, but found %v", v)
	}
	return nil
}

// series is one decade of numbers that repeat at every power of ten.
type series []float64

func (s series) every(n int) (coarser series) {
	for i := 0; i < len(s); i += n {
		coarser = append(coarser, s[i])
	}
	return coarser
}

func (s series) up(v bson.Value) bson.Value   { return s.round(v, 1) }
func (s series) down(v bson.Value) bson.Value { return s.round(v, -1) }

// round finds the decade by repeated steps of ten, which decides the last digit of a double
// the way MongoDB's boundaries have it.
func (s series) round(v bson.Value, direction int) bson.Value {
	if !v.Truthy() || number.IsInf(v) {
		return v
	}
	scale, ten := bson.Double(1), bson.Int32(10)
	if v.Type == bson.TypeDecimal {
		scale = number.AsDecimal(bson.Int32(1))
	}
	term := func(i int) bson.Value {
		product, _ := number.Multiply(bson.Double(s[i]), scale)
		return product
	}
	// beyond reports whether a term is above v, or for rounding down at least v.
	beyond := func(i int) bool { return bson.Compare(term(i), v, nil) >= max(direction, 0) }
	for !beyond(len(s) - 1) {
		scale, _ = number.Multiply(scale, ten)
	}
	for beyond(0) && scale.Truthy() {
		previous := term(0)
		if scale = number.Divide(scale, ten); !beyond(len(s) - 1) {
			if direction > 0 {
				return previous
			}
			break
		}
	}
	i := sort.Search(len(s), beyond)
	return term(min(max(i+min(direction, 0), 0), len(s)-1))
}

type powersOfTwo struct{}

func (p powersOfTwo) up(v bson.Value) bson.Value {
	_, exponent := math.Frexp(v.AsDouble())
	return p.power(v, exponent)
}

func (p powersOfTwo) down(v bson.Value) bson.Value {
	fraction, exponent := math.Frexp(v.AsDouble())
	if fraction == 0.5 {
		exponent--
	}
	return p.power(v, exponent-1)
}

// power returns two to the exponent, in the type that suits the number it was rounded from.
func (powersOfTwo) power(from bson.Value, exponent int) bson.Value {
	power := bson.Double(math.Ldexp(1, exponent))
	switch {
	case !from.Truthy() || number.IsInf(from):
		return from
	case from.Type == bson.TypeDecimal && exponent >= 0 && exponent < 63:
		return number.AsDecimal(bson.Int64(1 << exponent))
	case from.Type == bson.TypeDecimal:
		return number.FromDecimal(number.Trim(number.ExactDecimal(power), 0))
	case from.Type != bson.TypeDouble && exponent >= 0 && exponent < 63:
		return bson.Int(int64(1) << exponent)
	}
	return power
}
