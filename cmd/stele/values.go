package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxSizeBytes keeps arithmetic on a size far from overflowing.
const maxSizeBytes = 1 << 50

// byteSize is a flag such as 256MiB or 1.5GB.
type byteSize int64

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

func (s *byteSize) Set(text string) error {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	size := number * sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || size < 1 || size > maxSizeBytes {
		return errors.New("write a size like 512MiB or 1GiB")
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string { return fmt.Sprintf("%gMiB", float64(*s)/(1<<20)) }
func (s *byteSize) Type() string   { return "size" }

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return errors.New("choose " + strings.Join(c.allowed, " or "))
	}
	c.value = text
	return nil
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }
