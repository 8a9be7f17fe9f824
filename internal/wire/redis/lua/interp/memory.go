package interp

import (
	"runtime"
	"runtime/metrics"
)

// MaxStringBytes is the longest string that a script can build.
const MaxStringBytes = 512 << 20

// Rough costs, for [Machine.Charge].
const (
	ValueBytes  = 32
	ObjectBytes = 128
)

const auditsPerLimit = 16

// account tells when to measure the heap. Go cannot say how much of it one script holds, so a
// script is stopped only if it has allocated its limit, garbage included, and the live heap of the
// process has also grown by that much. Most scripts end before the first audit.
type account struct {
	budget   int // bytes left before the next audit
	charged  int
	baseline int
}

// Charge announces an allocation, and stops the script if it has too much memory.
func (m *Machine) Charge(bytes int) {
	if m.memory.budget -= bytes; m.memory.budget < 0 {
		m.audit(bytes)
	}
}

// ChargeString is [Machine.Charge] for a string, which has a limit of its own.
func (m *Machine) ChargeString(bytes int) {
	m.CheckLength(bytes)
	m.Charge(bytes + ValueBytes)
}

// CheckLength fails if a string may not be so long.
func (m *Machine) CheckLength(bytes int) {
	if bytes > MaxStringBytes {
		m.Fail("string length overflow: the limit is %d bytes", MaxStringBytes)
	}
}

// Append adds to a string that is being built, within the limits.
func (m *Machine) Append(dst []byte, text string) []byte {
	m.CheckLength(len(dst) + len(text))
	m.Charge(len(text))
	return append(dst, text...)
}

func (m *Machine) audit(wanted int) {
	m.Tick()
	a, step := &m.memory, m.MaxMemoryBytes/auditsPerLimit
	if a.charged == 0 {
		a.baseline = readMetrics("/gc/heap/live:bytes", stackMetric)
	}
	a.charged += step - a.budget
	a.budget = step
	over := func() bool {
		return readMetrics("/memory/classes/heap/objects:bytes", stackMetric)+wanted-a.baseline > m.MaxMemoryBytes
	}
	if a.charged > m.MaxMemoryBytes && over() {
		if runtime.GC(); over() {
			m.Abort("not enough memory")
		}
	}
}

// closeAccount collects after a large run. The next baseline is what the last collection found
// alive, so otherwise each greedy script could take as much as all before it, and its limit too.
func (m *Machine) closeAccount() {
	if m.memory.charged > m.MaxMemoryBytes/2 {
		runtime.GC()
	}
}

const stackMetric = "/memory/classes/heap/stacks:bytes"

func readMetrics(a, b string) int {
	samples := []metrics.Sample{{Name: a}, {Name: b}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
