package pebblekv

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// sealFile says how a folder was left. After a clean stop or a restore it has sealText: the tables hold
	// everything, and this was the manifest. While Pebble is open, and so has a log, it has brokenSeal.
	sealFile   = "SEAL"
	sealText   = "%s %d %08x\n"
	brokenSeal = "open\n"
	// sealPatience bounds the last flush, which Pebble would try for ever on a broken disk.
	sealPatience = 30 * time.Second

	manifestMarker = "marker.manifest."
)

// inventory is what a folder's names say.
type inventory struct {
	manifest, lastLog string
	lastLogNumber     uint64
	// opened means that Pebble has opened the folder at least once.
	opened bool
}

func takeInventory(disk vfs.FS, dir string) (found inventory, err error) {
	names, err := disk.List(dir)
	slices.Sort(names) // a crash can leave two markers, of which the later counts
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, manifestMarker); ok {
			_, found.manifest, _ = strings.Cut(rest, ".")
		} else if digits, ok := strings.CutSuffix(name, ".log"); ok {
			if number, _ := strconv.ParseUint(digits, 10, 64); number > found.lastLogNumber {
				found.lastLog, found.lastLogNumber = name, number
			}
		}
		found.opened = found.opened || strings.HasPrefix(name, "OPTIONS-") || isTable(name)
	}
	return found, err
}

// inspectFolder finds the damage that Pebble would open without complaint, and lose data by.
func inspectFolder(disk vfs.FS, dir string) error {
	found, err := takeInventory(disk, dir)
	if err != nil || found.manifest == "" && !found.opened {
		return err
	}
	if found.manifest == "" {
		return damaged(disk.PathJoin(dir, manifestMarker+"*"), fs.ErrNotExist)
	}
	path := disk.PathJoin(dir, found.manifest)
	manifest, err := readFile(disk, path)
	if err != nil {
		return damaged(path, err)
	}
	if at := manifestDamage(manifest); at >= 0 {
		return damaged(path, fmt.Errorf("the record at byte %d fails its checksum", at))
	}
	seal, err := readFile(disk, disk.PathJoin(dir, sealFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A version that knows no seals leaves one behind, and starts another manifest.
	sealed := strings.HasPrefix(string(seal), found.manifest+" ")
	switch {
	case sealed && string(seal) != sealOf(found.manifest, manifest):
		return damaged(path, fmt.Errorf("it is not as %s says that it was at the last stop", sealFile))
	case found.lastLog == "" && string(seal) == brokenSeal:
		return damaged(disk.PathJoin(dir, "*.log"), fs.ErrNotExist)
	case string(seal) == brokenSeal && found.lastLogNumber < firstUnflushedLog(manifest): // older ones are kept for reuse
		return damaged(disk.PathJoin(dir, fmt.Sprintf("%06d.log", firstUnflushedLog(manifest))), fs.ErrNotExist)
	case sealed || found.lastLog == "":
		return nil
	}
	path = disk.PathJoin(dir, found.lastLog)
	log, err := readFile(disk, path)
	if at := logDamage(log, uint32(found.lastLogNumber)); err == nil && at >= 0 {
		return damaged(path, fmt.Errorf("the record at byte %d fails its checksum", at))
	}
	return err
}

func sealOf(name string, manifest []byte) string {
	return fmt.Sprintf(sealText, name, len(manifest), crc32.Checksum(manifest, castagnoli))
}

// flushForSeal reports whether the tables hold every commit.
func (s *Store) flushForSeal() bool {
	ctx, cancel := context.WithTimeout(context.Background(), sealPatience)
	defer cancel()
	return s.flush(ctx) == nil
}

func writeSeal(disk vfs.FS, dir string) error {
	found, err := takeInventory(disk, dir)
	if err != nil {
		return err
	}
	manifest, err := readFile(disk, disk.PathJoin(dir, found.manifest))
	if err != nil {
		return err
	}
	return writeFile(disk, dir, sealFile, sealOf(found.manifest, manifest))
}

// removeSeal precedes Pebble's opening, which changes the manifest and for a moment may leave no log.
func removeSeal(disk vfs.FS, dir string) error {
	if err := disk.Remove(disk.PathJoin(dir, sealFile)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncFolder(disk, dir)
}

func readFile(disk vfs.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	var content []byte
	info, err := file.Stat()
	if err == nil {
		content = make([]byte, info.Size())
		_, err = io.ReadFull(file, content)
	}
	return content, errors.Join(err, file.Close())
}
