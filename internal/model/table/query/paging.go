package query

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
)

// maxPageBytes ends a page early, once its rows take this much.
const maxPageBytes = 4 << 20

// A paging state is these fields, big-endian, and then the position.
const (
	stateVersion = 1

	versionAt     = 0
	checksumAt    = 1 // CRC-32 of the table's ID and of all after the checksum
	flagAt        = 5
	returnedAt    = 6
	inPartitionAt = 14
	positionAt    = 22
)

var errPagingState = cqlerr.Protocol("Invalid value for the paging state")

// progress is how far a statement has come.
type progress struct {
	// returned counts the rows of earlier pages.
	returned int
	// inPartition counts the result's rows from the partition of position.
	inPartition int
	// position is the last row that was read, and pastPartition says to skip the rest of its partition.
	position      []byte
	pastPartition bool
}

func (p *progress) encode(table *schema.Table) []byte {
	state := make([]byte, positionAt, positionAt+len(p.position))
	state[versionAt] = stateVersion
	if p.pastPartition {
		state[flagAt] = 1
	}
	binary.BigEndian.PutUint64(state[returnedAt:], uint64(p.returned))
	binary.BigEndian.PutUint64(state[inPartitionAt:], uint64(p.inPartition))
	state = append(state, p.position...)
	binary.BigEndian.PutUint32(state[checksumAt:], checksum(table, state))
	return state
}

// decode refuses a state that is damaged or is another table's. The checksum is no secret, so a forged state is
// possible: it can only move a read within the rows that the statement selects.
func (p *progress) decode(table *schema.Table, state []byte) error {
	if len(state) <= positionAt || state[versionAt] != stateVersion || binary.BigEndian.Uint32(state[checksumAt:]) != checksum(table, state) {
		return errPagingState
	}
	returned, inPartition := binary.BigEndian.Uint64(state[returnedAt:]), binary.BigEndian.Uint64(state[inPartitionAt:])
	if max(returned, inPartition) > math.MaxInt/2 {
		return errPagingState
	}
	p.returned, p.inPartition, p.pastPartition = int(returned), int(inPartition), state[flagAt] != 0
	p.position = append(p.position[:0], state[positionAt:]...)
	return nil
}

func checksum(table *schema.Table, state []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(table.ID[:]), crc32.IEEETable, state[flagAt:])
}
