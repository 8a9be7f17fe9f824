package redis

import (
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/rdb"
)

const errStreamPayload replyError = "ERR DUMP and RESTORE of a stream are not supported by Stele"

func (d *dumper) stream(tx *structure.Tx, _ []byte) rdb.Value {
	tx.Fail(errStreamPayload)
	return nil
}

func restoreStream(tx *structure.Tx, _ []byte, _ *rdb.Stream) { tx.Fail(errStreamPayload) }
