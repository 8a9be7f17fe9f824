package redis

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/glob"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

const (
	eventsSetting = "notify-keyspace-events"
	busySetting   = "busy-reply-threshold"
	// eventLetters stand for the bits of [structure.Events], in order.
	eventLetters = "KEg$lshzxetmdn"
	allEvents    = structure.EventGeneric | structure.EventString | structure.EventList | structure.EventSet | structure.EventHash |
		structure.EventSortedSet | structure.EventExpired | structure.EventEvicted | structure.EventStream | structure.EventModule
)

// tunings are how Redis lays out its memory. They can be set, as deployments do, and change nothing here.
var tunings = map[string]string{
	"hash-max-listpack-entries": "512", "hash-max-listpack-value": "64", "list-max-listpack-size": "-2", "list-compress-depth": "0",
	"set-max-intset-entries": "512", "set-max-listpack-entries": "128", "set-max-listpack-value": "64",
	"zset-max-listpack-entries": "128", "zset-max-listpack-value": "64", "hll-sparse-max-bytes": "3000",
	"stream-node-max-entries": "100", "stream-node-max-bytes": "4096", "hz": "10", "activerehashing": "yes", "activedefrag": "no",
	"lazyfree-lazy-eviction": "no", "lazyfree-lazy-expire": "no", "lazyfree-lazy-server-del": "no", "lazyfree-lazy-user-del": "no",
	"lazyfree-lazy-user-flush": "no", "rdbcompression": "yes", "sanitize-dump-payload": "yes",
}

// settings are what CONFIG shows. Those that can be set last until the process ends, but for the events.
type settings struct {
	mu     sync.Mutex
	values map[string]string
}

func (s *settings) init(config Config) {
	s.values = map[string]string{
		"appendonly": "yes", "appendfsync": "always", "save": "", "maxmemory": "0", "maxmemory-policy": "noeviction",
		"databases": strconv.Itoa(structure.Databases), "maxclients": strconv.Itoa(config.MaxConnections), "timeout": "0",
		"proto-max-bulk-len": strconv.Itoa(resp.MaxArgumentBytes), "client-query-buffer-limit": strconv.Itoa(maxBacklogBytes),
		"client-output-buffer-limit": fmt.Sprintf("normal 0 0 0 pubsub %d 0 0", maxUnreadBytes),
		"cluster-enabled":            "no", "requirepass": "", busySetting: "5000", eventsSetting: "",
	}
	if maps.Copy(s.values, tunings); config.Periodic {
		s.values["appendfsync"] = "everysec"
	}
}

// number returns a setting that is an integer.
func (s *settings) number(name string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := strconv.ParseInt(s.values[name], 10, 64) // it was checked when it was set
	return n
}

// busyAfter is how long a script runs before other clients are told that the server is busy, or 0 for ever.
func (s *settings) busyAfter() time.Duration { return waitFor(s.number(busySetting)) }

// settingName resolves the older names.
func settingName(name []byte) string {
	return strings.NewReplacer("ziplist", "listpack", "lua-time-limit", busySetting).Replace(strings.ToLower(string(name)))
}

func getConfig(c *call) error {
	s := &c.server.settings
	s.mu.Lock()
	all := maps.Clone(s.values)
	s.mu.Unlock()
	all[eventsSetting] = formatEvents(c.tx.Events())
	found := map[string]string{}
	for _, pattern := range c.args[2:] {
		if value, known := all[settingName(pattern)]; known {
			found[strings.ToLower(string(pattern))] = value
			continue
		}
		for name, value := range all {
			if glob.Match(strings.ToLower(string(pattern)), name) {
				found[name] = value
			}
		}
	}
	c.out.Map(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		c.out.Text(name)
		c.out.Text(found[name])
	}
	return nil
}

func setConfig(c *call) error {
	if len(c.args)%2 != 0 {
		return errSyntax
	}
	s, events := &c.server.settings, c.tx.Events()
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := map[string]string{}
	for pair := range slices.Chunk(c.args[2:], 2) {
		name, value := settingName(pair[0]), string(pair[1])
		old, known := s.values[name]
		if !known {
			return errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", pair[0])
		}
		fault := checkSetting(name, old, value)
		if _, twice := changes[name]; twice {
			fault = "duplicate parameter"
		} else if name == eventsSetting {
			events, fault = parseEvents(value)
		}
		if changes[name] = value; fault != "" {
			return errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", pair[0], fault)
		}
	}
	maps.Copy(s.values, changes)
	c.tx.SetEvents(events)
	return c.ok()
}

func checkSetting(name, old, value string) (fault string) {
	_, tunable := tunings[name]
	_, wasNumber := resp.ParseInt([]byte(old))
	n, isNumber := resp.ParseInt([]byte(value))
	switch {
	case strings.EqualFold(old, value):
	case !tunable && name != busySetting:
		return fmt.Sprintf("Stele keeps this at '%s'", old)
	case wasNumber && (!isNumber || n < 0 && name != "list-max-listpack-size"):
		return "argument couldn't be parsed into an integer"
	case !wasNumber && which([]byte(value), "yes", "no") < 0:
		return "argument must be 'yes' or 'no'"
	}
	return ""
}

func parseEvents(letters string) (events structure.Events, fault string) {
	for _, letter := range letters {
		if at := strings.IndexRune(eventLetters, letter); at >= 0 {
			events |= 1 << at
		} else if letter == 'A' {
			events |= allEvents
		} else {
			return 0, "Invalid event class character. Use 'Ag$lshzxeKEtmdn'."
		}
	}
	return events, ""
}

func formatEvents(events structure.Events) string {
	order, letters := "g$lshzxetdnKEm", ""
	if events&allEvents == allEvents {
		order, letters = "nKEm", "A"
	}
	for _, letter := range order {
		if events&(1<<strings.IndexRune(eventLetters, letter)) != 0 {
			letters += string(letter)
		}
	}
	return letters
}
