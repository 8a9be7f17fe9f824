package item

import "github.com/steledb/stele/internal/usage"

// UsageID is what the requests for items are recorded under.
var UsageID = usage.NamedID("item", "", "")

// Sample counts operations that have run, other than those that only peek.
func Sample(recorder *usage.Recorder, ops []Op) {
	t := recorder.Target(UsageID)
	for i := 0; i < len(ops) && t != nil; i++ {
		if op := &ops[i]; op.Writes() {
			t.Write(t.SampleWrite(len(op.Value)), op.Key, len(op.Key)+len(op.Value))
		} else if !op.Peek {
			t.Read(t.SampleRead(1), op.Key)
		}
	}
}
