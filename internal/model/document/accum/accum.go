// Package accum reduces a series of values to one, for $group, $bucket, window functions and
// the expressions of the same names.
//   - An accumulator copies what it keeps, so the caller may reuse the bytes it added.
//   - Result may be called at any time and changes nothing. What it returns stays valid after
//     further calls to Add and Reset.
//   - One that grows fails with ExceededMemoryLimit once it holds [MaxBytes].
package accum

import (
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	// MaxBytes is the most that one accumulator may hold, since it cannot spill to disk.
	MaxBytes = 100 << 20
	// valueOverhead is what keeping a value costs beyond its bytes.
	valueOverhead = 24
)

// Accumulator reduces values to a result.
type Accumulator interface {
	// Add takes the next value, which may be missing.
	Add(v bson.Value) error
	// Result returns the result so far. It is never missing.
	Result() (bson.Value, error)
	// Bytes estimates the memory in use.
	Bytes() int
	// Reset forgets every value.
	Reset()
}

var plain = map[string]func(c bson.Collator) Accumulator{
	"$addToSet":     func(c bson.Collator) Accumulator { return &set{collator: c, list: list{name: "$addToSet"}} },
	"$avg":          func(bson.Collator) Accumulator { return &average{} },
	"$first":        func(bson.Collator) Accumulator { return &first{} },
	"$last":         func(bson.Collator) Accumulator { return &last{} },
	"$max":          func(c bson.Collator) Accumulator { return &extreme{collator: c, sign: 1} },
	"$mergeObjects": func(bson.Collator) Accumulator { return &merger{} },
	"$min":          func(c bson.Collator) Accumulator { return &extreme{collator: c, sign: -1} },
	"$push":         func(bson.Collator) Accumulator { return &list{name: "$push"} },
	"$stdDevPop":    func(bson.Collator) Accumulator { return &deviation{} },
	"$stdDevSamp":   func(bson.Collator) Accumulator { return &deviation{correction: 1} },
	"$sum":          func(bson.Collator) Accumulator { return &sum{} },
}

// New returns the accumulator called name, if it is one that takes no parameters.
func New(name string, c bson.Collator) (Accumulator, bool) {
	create, ok := plain[name]
	if !ok {
		return nil, false
	}
	return create(c), true
}

// NewN returns $firstN, $lastN, $minN or $maxN. See [ParseN] for n.
func NewN(name string, n int64, c bson.Collator) (Accumulator, bool) {
	switch name {
	case "$firstN", "$lastN":
		return &run{name: name, n: n, keepsLast: name == "$lastN"}, true
	case "$minN":
		return &extremes{name: name, n: n, collator: c, sign: 1}, true
	case "$maxN":
		return &extremes{name: name, n: n, collator: c, sign: -1}, true
	}
	return nil, false
}

// ParseN checks the argument n of $firstN, $topN and their like.
func ParseN(v bson.Value) (int64, error) {
	if !v.IsNumber() {
		return 0, errcode.New(5787902, "Value for 'n' must be of integral type, but found %v", v)
	}
	n, ok := v.ExactInt()
	if !ok {
		return 0, errcode.New(5787903, "Value for 'n' must be of integral type, but found %v", v)
	}
	if n <= 0 {
		return 0, errcode.New(5787908, "'n' must be greater than 0, found %d", n)
	}
	return n, nil
}

func cost(v bson.Value) int { return valueOverhead + v.Size() }

func checkMemory(name string, bytes int) error {
	if bytes > MaxBytes {
		return errcode.New(errcode.ExceededMemoryLimit, "%s used too much memory and cannot spill to disk. Memory limit: %d bytes", name, MaxBytes)
	}
	return headroom.Check(bytes)
}

func orNull(v bson.Value) bson.Value {
	if v.IsMissing() {
		return bson.Null
	}
	return v
}
