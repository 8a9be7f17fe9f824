package redis

import (
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
)

var serverCommands = []command{
	row("dbsize", 1, reads|scans, noKeys, func(c *call) error { return c.integer(c.tx.Counts(c.tx.DB).Keys) }),
	row("flushdb", -1, writes|alone, noKeys, flush),
	row("flushall", -1, writes|alone, noKeys, flush),
	row("swapdb", 3, writes|alone, noKeys, swapDatabases),
	row("info", -1, reads, noKeys, info),
	row("time", 1, local, noKeys, serverTime),
	row("lastsave", 1, local, noKeys, func(c *call) error { return c.integer(c.server.engine.Now().Unix()) }),
	row("role", 1, local|noScript, noKeys, role),
	row("wait", 3, writes, noKeys, waitForReplicas),
	row("waitaof", 4, local|noScript, noKeys, waitForDisk),
	row("cluster", -2, local, noKeys, notACluster),
	row("readonly", 1, local, noKeys, notACluster),
	row("readwrite", 1, local, noKeys, notACluster),
	row("asking", 1, local, noKeys, notACluster),
	container("config", append(refused("rewrite"),
		row("get", -3, admin|noScript, noKeys, getConfig),
		row("set", -4, admin|writes|alone|noScript, noKeys, setConfig),
		row("resetstat", 2, admin|local|noScript, noKeys, resetStatistics),
	)...),
	container("module", append(refused("load", "loadex", "unload"),
		row("list", 2, admin|local|noScript, noKeys, func(c *call) error { c.out.Array(0); return nil }),
	)...),
	container("memory", append(refused("doctor", "malloc-stats", "purge", "stats"),
		row("usage", -3, reads, secondIsKey, memoryUsage),
	)...),
}

func notACluster(*call) error { return replyError("ERR This instance has cluster support disabled") }

func flush(c *call) error {
	if len(c.args) > 2 || len(c.args) == 2 && which(c.args[1], "sync", "async") < 0 {
		return errSyntax
	}
	for db := range structure.Databases {
		if db == c.tx.DB || c.cmd.name == "flushall" {
			c.tx.Flush(db)
		}
	}
	return c.ok()
}

func swapDatabases(c *call) error {
	var dbs [2]int64
	for i, ordinal := range []string{"first", "second"} {
		var err error
		if dbs[i], err = parseBetween(c.args[1+i], math.MinInt32, math.MaxInt32); err != nil {
			return errorf("ERR invalid %s DB index", ordinal)
		}
	}
	if min(dbs[0], dbs[1]) < 0 || max(dbs[0], dbs[1]) >= structure.Databases {
		return errNoDatabase
	}
	c.tx.Swap(int(dbs[0]), int(dbs[1]))
	return c.ok()
}

func serverTime(c *call) error {
	now := c.server.engine.Now()
	c.out.Texts(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}

func role(c *call) error {
	c.out.Array(3)
	c.out.Text("master")
	c.out.Int(0)
	c.out.Array(0)
	return nil
}

// waitForReplicas answers at once, since no Redis replica can ever attach.
func waitForReplicas(c *call) error {
	_, timeout, err := parseInts(c.args[1:])
	if err == nil && timeout < 0 {
		err = replyError("ERR timeout is negative")
	}
	if err != nil {
		return err
	}
	return c.integer(0)
}

// waitForDisk syncs even on a server that does so only periodically.
func waitForDisk(c *call) error {
	if _, err := parseBetween(c.args[1], 0, 1); err != nil {
		return err
	}
	if _, _, err := parseInts(c.args[2:]); err != nil {
		return err
	}
	if err := c.server.engine.Sync(c.conn.ctx); err != nil {
		return err
	}
	c.out.Array(2)
	c.out.Flag(!c.nested)
	return c.integer(0)
}

func resetStatistics(c *call) error {
	c.server.processed.Store(0)
	c.server.accepted.Store(0)
	c.server.droppedSubscribers.Store(0)
	c.server.engine.Expired.Store(0)
	return c.ok()
}

func memoryUsage(c *call) error {
	if len(c.args) != 3 && (len(c.args) != 5 || !is(c.args[3], "samples")) {
		return errSyntax
	}
	if key := c.tx.Key(c.args[2]); key.Exists() {
		return c.integer(key.Bytes())
	}
	return c.null()
}
