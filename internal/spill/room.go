package spill

import "os"

// bytesPerLook is how much a job writes between looks at the disk.
const bytesPerLook = 1 << 20

// LimitDisk makes a job fail with the error of room, which is asked now and then while it spills. It must be
// called before the pool is used.
func (p *Pool) LimitDisk(room func() error) { p.room = room }

// tempFile goes when it is closed, and does not grow while its pool has no room.
type tempFile struct {
	*os.File
	pool   *Pool
	credit int
}

func (f *tempFile) admit(bytes int) error {
	if f.credit -= bytes; f.credit >= 0 || f.pool.room == nil {
		return nil
	}
	err := f.pool.room()
	if err == nil {
		f.credit = bytesPerLook
	}
	return err
}

func (f *tempFile) Write(b []byte) (int, error) {
	if err := f.admit(len(b)); err != nil {
		return 0, err
	}
	return f.File.Write(b)
}

// WriteAt may take a new page of a sparse file, however little it writes.
func (f *tempFile) WriteAt(b []byte, offset int64) (int, error) {
	if err := f.admit(max(len(b), 4<<10)); err != nil {
		return 0, err
	}
	return f.File.WriteAt(b, offset)
}
