package spill

import (
	"errors"
	"testing"
)

func TestSpillingStopsWhenTheDiskHasNoRoom(t *testing.T) {
	pool, full, looks := NewPool(t.TempDir(), 1), errors.New("full"), 0
	pool.LimitDisk(func() error {
		if looks++; looks > 2 {
			return full
		}
		return nil
	})
	runs, err := newRunFile(pool)
	for i := 0; i < 8 && err == nil; i++ {
		runs.write(nil, make([]byte, bytesPerLook))
		err = runs.endRun()
	}
	if info, _ := runs.file.Stat(); !errors.Is(err, full) || info.Size() > 4*bytesPerLook {
		t.Errorf("%v after %d bytes", err, info.Size())
	}
	if err := runs.file.Close(); err != nil {
		t.Error(err)
	}
}
