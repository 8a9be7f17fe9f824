package memcached

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/item"
)

const (
	// slabClass is the one class that all items are shown in, for the tools that list keys by class.
	slabClass    = 1
	maxSlabClass = 63
	// maxDumpBytes is where memcached ends a cachedump.
	maxDumpBytes = 2 << 20
)

type stat struct{ name, value string }

// statsOf takes names and values in turn.
func statsOf(pairs ...any) (report []stat) {
	for pair := range slices.Chunk(pairs, 2) {
		report = append(report, stat{fmt.Sprint(pair[0]), fmt.Sprint(pair[1])})
	}
	return report
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// report returns a group of statistics, in any protocol.
func (c *conn) report(group string) (report []stat, known bool, err error) {
	c.runPending()
	switch group {
	case "sizes":
		return statsOf("sizes_status", "disabled"), true, nil
	case "", "settings", "items", "slabs", "reset":
	default:
		return nil, false, nil
	}
	usage, err := c.items.Usage(c.ctx)
	if c.logFailure(err); err != nil {
		return nil, true, err
	}
	if group == "reset" {
		c.resetTallies()
		c.evictedBefore.Store(usage.Evicted)
		c.reclaimedBefore.Store(usage.Reclaimed)
		return nil, true, nil
	}
	usage.Evicted -= c.evictedBefore.Load()
	usage.Reclaimed -= c.reclaimedBefore.Load()
	switch {
	case group == "":
		report = c.generalStats(usage)
	case group == "settings":
		report = c.settings(usage)
	case group == "items" && usage.Items > 0:
		report = statsOf("items:1:number", usage.Items, "items:1:mem_requested", usage.Bytes,
			"items:1:evicted", usage.Evicted, "items:1:reclaimed", usage.Reclaimed)
	case group == "slabs":
		if usage.Items > 0 {
			report = statsOf("1:used_chunks", usage.Items, "1:get_hits", c.total(getHits), "1:cmd_set", c.total(cmdSet))
		}
		report = append(report, statsOf("active_slabs", min(usage.Items, 1), "total_malloced", usage.Bytes)...)
	}
	return report, true, nil
}

func (c *conn) generalStats(usage item.Usage) []stat {
	now := c.Now()
	report := statsOf("pid", os.Getpid(), "uptime", int64(now.Sub(c.started).Seconds()), "time", now.Unix(), "version", version,
		"pointer_size", strconv.IntSize, "max_connections", c.MaxConnections, "curr_connections", c.connections.Load())
	for i, name := range counterNames {
		report = append(report, statsOf(name, c.total(counter(i)))...)
	}
	estimated := 0
	if usage.Estimated {
		estimated = 1
	}
	return append(report, statsOf("limit_maxbytes", usage.LimitBytes, "accepting_conns", 1, "threads", runtime.GOMAXPROCS(0),
		"bytes", usage.Bytes, "curr_items", usage.Items, "curr_items_estimated", estimated,
		"evictions", usage.Evicted, "reclaimed", usage.Reclaimed)...)
}

func (c *conn) settings(usage item.Usage) []stat {
	host, port, _ := net.SplitHostPort(c.socket.LocalAddr().String())
	evictions := "off"
	if usage.LimitBytes > 0 {
		evictions = "on"
	}
	sasl := "no"
	if c.caller.Checked() {
		sasl = "yes"
	}
	return statsOf("maxbytes", usage.LimitBytes, "maxconns", c.MaxConnections, "tcpport", port, "udpport", 0, "inter", host,
		"verbosity", c.verbosity.Load(), "evictions", evictions, "num_threads", runtime.GOMAXPROCS(0), "detail_enabled", "no",
		"cas_enabled", "yes", "binding_protocol", "auto-negotiate", "auth_enabled_sasl", sasl, "item_size_max", item.MaxValueBytes,
		"flush_enabled", "yes", "dump_enabled", "yes")
}

func (c *conn) stats(l *line) {
	group := ""
	if len(l.args) > 0 {
		group = string(l.args[0])
	}
	if group == "reset" && !c.permits(administers) {
		c.say(l, c.denial(administers))
		return
	}
	switch group {
	case "cachedump":
		c.cachedump(l)
		return
	case "detail", "conns", "extstore", "sizes_enable", "sizes_disable":
		c.say(l, "CLIENT_ERROR stats "+group+" is not supported")
		return
	}
	switch report, known, err := c.report(group); {
	case err != nil:
		c.say(l, serverError(err))
	case !known:
		c.say(l, "ERROR")
	case group == "reset":
		c.say(l, "RESET")
	default:
		for _, s := range report {
			c.appendLine("STAT " + s.name + " " + s.value)
		}
		c.say(l, "END")
	}
}

// list shows items until show returns false, and ends the reply.
func (c *conn) list(l *line, show func(*item.Entry) bool) {
	c.runPending()
	for entry, err := range c.items.Scan(c.ctx) {
		if c.logFailure(err); err != nil {
			c.say(l, serverError(err))
			return
		}
		if c.sendIfLong(); c.broken || !show(&entry) {
			break
		}
	}
	c.say(l, "END")
}

func (c *conn) cachedump(l *line) {
	if len(l.args) < 3 {
		c.say(l, "CLIENT_ERROR bad command line")
		return
	}
	class, classOK := item.ParseNumber(l.args[1])
	limit, limitOK := item.ParseNumber(l.args[2])
	switch {
	case !classOK || !limitOK:
		c.say(l, badFormat)
	case class > maxSlabClass:
		c.say(l, "CLIENT_ERROR Illegal slab id")
	case class != slabClass:
		c.say(l, "END")
	default:
		shown, size := uint64(0), 0
		c.list(l, func(e *item.Entry) bool {
			// A key that came in base64 or binary could break the line.
			if size += len(e.Key); !strings.ContainsAny(string(e.Key), " \r\n") {
				text := fmt.Sprintf("ITEM %s [%d b; %d s]", e.Key, len(e.Value), e.ExpiresAt/millisPerSecond)
				c.appendLine(text)
				shown, size = shown+1, size+len(text)-len(e.Key)
			}
			return size < maxDumpBytes && (limit == 0 || shown < limit)
		})
	}
}

func (c *conn) crawl(l *line) {
	if len(l.args) != 2 || string(l.args[0]) != "metadump" {
		c.say(l, "CLIENT_ERROR lru_crawler supports only metadump")
		return
	}
	classes := strings.Split(string(l.args[1]), ",")
	if !slices.ContainsFunc(classes, func(class string) bool { return class == "all" || class == "hash" || class == "1" }) {
		c.say(l, "END")
		return
	}
	c.list(l, func(e *item.Entry) bool {
		expires := int64(-1)
		if e.ExpiresAt != 0 {
			expires = int64(e.ExpiresAt / millisPerSecond)
		}
		key := strings.ReplaceAll(url.QueryEscape(string(e.Key)), "+", "%20")
		c.out = fmt.Appendf(c.out, "key=%s exp=%d la=%d", key, expires, e.UsedAt/millisPerSecond)
		c.appendDetails(e.Key, &e.Item)
		c.out = append(c.out, '\n')
		return true
	})
}

func (c *conn) appendDetails(key []byte, it *item.Item) {
	c.out = fmt.Appendf(c.out, " cas=%d fetch=%s cls=%d size=%d", it.CAS, yesNo(it.Fetched), slabClass, it.Size(key))
}
