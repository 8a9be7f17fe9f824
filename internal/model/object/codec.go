package object

import (
	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/keyenc"
)

func appendCount[T any](dst []byte, list []T) []byte {
	return frame.Int(dst, len(list))
}

// decoder reads the fields of records and keys.
type decoder struct{ frame.Reader }

func decode(b []byte) decoder { return decoder{frame.Read(b)} }

// ordered reads what [keyenc.AppendString] wrote.
func (d *decoder) ordered() []byte {
	for rest, i := d.Unread(), 0; i+1 < len(rest); i++ {
		if rest[i] != 0 {
			continue
		} else if i++; rest[i] == 1 {
			return keyenc.String(d.Take(i + 1))
		} else if rest[i] != 0xff {
			break
		}
	}
	d.Fail()
	return nil
}
