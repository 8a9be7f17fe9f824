//go:build compat

package compat

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const memcachedBursts = 40

// cacheSide is a connection to one of the two servers. Their CAS values differ, so each is known by
// the order in which it was first seen for its key.
type cacheSide struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
	seen map[string][]uint64
}

func dialCache(t *testing.T, address string) *cacheSide {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(programTimeout)))
	return &cacheSide{t: t, conn: conn, in: bufio.NewReader(conn), seen: map[string][]uint64{}}
}

func (s *cacheSide) name(key string, cas uint64) int {
	if cas != 0 && !slices.Contains(s.seen[key], cas) {
		s.seen[key] = append(s.seen[key], cas)
	}
	return slices.Index(s.seen[key], cas) + 1
}

// recent returns a CAS that the key had lately, or zero.
func (s *cacheSide) recent(key string, back int) uint64 {
	if seen := s.seen[key]; 0 <= back && back < len(seen) {
		return seen[len(seen)-1-back]
	}
	return 0
}

var (
	casInText = regexp.MustCompile(`^(VALUE \S+ \d+ \d+ |(?:HD|VA|EX|NS|NF).*? c|ME .* cas=)(\d+)`)
	keyInText = regexp.MustCompile(`(?:^VALUE |^ME | k)(\S+)`)
	// memcached forgets that a key came in base64 when it vivifies or rewrites the item.
	decodedInText = regexp.MustCompile(` kencoded \S+`)
	// Lifetimes are whole thousands of seconds, less the time that the test has taken.
	ttlInText = regexp.MustCompile(` t\d+`)
	// These depend on the moment, or on how memory is laid out.
	vagueInText = regexp.MustCompile(` (l|exp=-?|la=|cls=|size=)\d+`)
	casMark     = regexp.MustCompile(`@\d\S+`)
)

func (s *cacheSide) text(requests string) string {
	requests = casMark.ReplaceAllStringFunc(requests, func(mark string) string { return fmt.Sprint(s.recent(mark[2:], int(mark[1]-'0'))) })
	_, err := io.WriteString(s.conn, requests+"version\r\n")
	check(s.t, err)
	var replies strings.Builder
	for {
		line, err := s.in.ReadString('\n')
		if err != nil {
			s.t.Fatalf("after %q and %q: %v", requests, &replies, err)
		} else if strings.HasPrefix(line, "VERSION") {
			return replies.String()
		}
		line = decodedInText.ReplaceAllStringFunc(line, func(key string) string {
			return " k" + base64.StdEncoding.EncodeToString([]byte(key[2:])) + " b"
		})
		if parts := casInText.FindStringSubmatch(line); parts != nil {
			cas, _ := strconv.ParseUint(parts[2], 10, 64)
			line = fmt.Sprint(parts[1], s.name(keyInText.FindStringSubmatch(line)[1], cas), line[len(parts[0]):])
		}
		line = ttlInText.ReplaceAllStringFunc(line, func(ttl string) string {
			seconds, _ := strconv.Atoi(ttl[2:])
			return fmt.Sprint(" t", (seconds+500)/1000)
		})
		replies.WriteString(vagueInText.ReplaceAllString(line, " _"))
	}
}

type cacheRequests struct{ *rand.Rand }

func (r cacheRequests) of(choices ...string) string { return choices[r.IntN(len(choices))] }

// mostly returns the usual word, or now and then an odd one.
func (r cacheRequests) mostly(usual string, odd ...string) string {
	if r.IntN(15) > 0 {
		return usual
	}
	return r.of(odd...)
}

func (r cacheRequests) key() string {
	return r.mostly(r.of("a", "b", "c"), "absent", "é\x01", strings.Repeat("k", 250))
}

// value has no minus sign, for which memcached searches past the end of a large number.
func (r cacheRequests) value() string {
	return r.mostly(r.of("", "0", "9", "10", "100", "18446744073709551615", "text"), " 7", "7 x", "+3", "7x", "1\r\n2", "18446744073709551616")
}

func (r cacheRequests) number() string {
	return r.mostly(r.of("0", "1", "7", "95"), "4294967295", "18446744073709551615", "18446744073709551616", "-1", "+2", "x", "1x", "007")
}

func (r cacheRequests) ttl() string {
	return r.mostly(r.of("0", "1000", "5000"), "x", "1.5", "2592000")
}
func (r cacheRequests) cas(key string) string { return r.mostly(r.of("@0", "@0", "@1")+key, "0", "x") }

// counter comes first in a burst: memcached pads a shorter number only while no reply holds the item.
func (r cacheRequests) counter() string {
	switch r.IntN(5) {
	case 0, 1:
		return r.meta("ma", "", "q t c v k N J D C M O")
	case 2: // memcached loses T when the number grows longer
		return r.meta("ma", " M-", "t t v N T T D")
	}
	return fmt.Sprint(r.of("incr ", "decr "), r.key(), " ", r.number(), r.mostly("", " noreply", " x"), "\r\n")
}

func (r cacheRequests) text() string {
	end := r.mostly("", " noreply", " noreply", " x", " x y") + r.mostly("\r\n", "\n", "  \r\n")
	value, exptime := r.value(), r.mostly(r.ttl(), "-1", "2592001")
	data, length := value+r.mostly("\r\n", "x\r\n"), r.mostly(strconv.Itoa(len(value)), "-1", "x")
	switch r.IntN(16) {
	case 0, 1, 2:
		return fmt.Sprint(r.of("set", "set", "add", "replace", "append", "prepend"), " ", r.key(), " ", r.number(), " ", exptime, " ", length, end, data)
	case 3:
		key := r.key()
		return fmt.Sprint("cas ", key, " ", r.number(), " ", exptime, " ", length, " ", r.cas(key), end, data)
	case 4, 5:
		return fmt.Sprint(r.of("get", "gets", "gets", "gat "+exptime, "gats "+exptime), " ", r.key(), " ", r.key(), end)
	case 6:
		return r.of("delete "+r.key()+r.mostly("", " 0", " 1"), "touch "+r.key()+" "+exptime) + end
	case 7, 8, 9, 10:
		return r.meta("mg", "", "c c c f h k l q s t t u v v N T R O")
	case 11, 12:
		return r.meta("ms", " "+length, "c k q I I F T C C M O") + data
	case 13:
		return r.meta("md", "", "k q I I I T C O")
	case 14:
		return r.of("me "+r.key(), "mn") + "\r\n"
	}
	long := strings.Repeat("k", 251)
	return r.of("", "get", "gat 5", "GET a", "mg", "ms a", "me", "mx a", "set a", "incr a", "delete", "touch "+long+" 1", "mg "+long,
		"mg a"+strings.Repeat(" v", 18), "md a"+strings.Repeat(" v", 18), "mg !!!! b", "verbosity 0", "verbosity", "verbosity x",
		"stats x", "stats sizes", "stats cachedump", "flush_all x", "flush_all 1 2 3", "shutdown") + "\r\n"
}

func (r cacheRequests) meta(name, fixed, letters string) string {
	key, flags := r.key(), ""
	encoded := r.IntN(10) == 0 && len(key) < 100
	if encoded {
		key, flags = base64.StdEncoding.EncodeToString([]byte("encoded "+key)), " b"
	}
	used := map[string]bool{}
	for range r.IntN(6) {
		letter := r.mostly(r.of(strings.Fields(letters)...), "P", "L", "v", "F", "x")
		if used[letter] && r.IntN(20) > 0 {
			continue
		}
		used[letter] = true
		flags += " " + letter
		switch letter {
		case "N", "T":
			flags += r.ttl()
		case "R":
			flags += r.of("500", "3000", "9000")
		case "F", "J", "D":
			flags += r.number()
		case "C":
			flags += r.cas(key)
		case "O":
			flags += r.of("", "1", strings.Repeat("o", 31))
		case "M":
			flags += r.mostly(r.of(strings.Split(map[string]string{"ms": "EAPRS", "ma": "I+D-"}[name], "")...), "", "x", "SS")
		}
	}
	if used["c"] && !used["k"] {
		flags += " k"
	}
	return name + " " + key + fixed + flags + "\r\n"
}

type cachePacket struct {
	opcode             byte
	extras, key, value string
	// casBack counts back through those seen. It is negative for none.
	casBack int
}

func (r cacheRequests) packet(first bool) cachePacket {
	word := func(choices ...uint32) string {
		return string(binary.BigEndian.AppendUint32(nil, choices[r.IntN(len(choices))]))
	}
	code := func(codes ...byte) byte { return codes[r.IntN(len(codes))] }
	p, exptime := cachePacket{key: r.key(), casBack: r.IntN(8) - 5}, word(0, 0, 1000, 1000, 2592001)
	switch n := r.IntN(12); {
	case first && n < 6:
		p.opcode, p.extras = code(0x05, 0x06, 0x15, 0x16), word(0, 0, 1<<32-1)+word(0, 1, 95)+word(0)+word(0, 10)+word(0, 1000, 1<<32-1)
	case n < 3:
		p.opcode, p.extras, p.value = code(0x01, 0x02, 0x03, 0x11, 0x12, 0x13), word(0, 7, 1<<32-1)+exptime, r.value()
	case n < 7:
		p.opcode = code(0x00, 0x09, 0x0c, 0x0d)
	case n < 8:
		p.opcode, p.extras = code(0x1c, 0x1d, 0x1e, 0x23, 0x24), exptime
	case n < 10:
		p.opcode, p.value = code(0x0e, 0x0f, 0x19, 0x1a), r.value()
	case n < 11:
		p.opcode = code(0x04, 0x14)
	default:
		// An unknown group of statistics, SASL, or no command. memcached loses its place if that has a key.
		if p.opcode = code(0x10, 0x21, 0x55); p.opcode == 0x55 {
			p.key, p.value = "", r.value()
		}
	}
	return p
}

func (s *cacheSide) binary(packets []cachePacket) string {
	const noop = 0x0a
	var out []byte
	packets = append(packets, cachePacket{opcode: noop})
	for i, p := range packets {
		out = append(binary.BigEndian.AppendUint16(append(out, 0x80, p.opcode), uint16(len(p.key))), byte(len(p.extras)), 0, 0, 0)
		out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(out, uint32(len(p.extras+p.key+p.value))), uint32(i))
		out = append(binary.BigEndian.AppendUint64(out, s.recent(p.key, p.casBack)), p.extras+p.key+p.value...)
	}
	_, err := s.conn.Write(out)
	check(s.t, err)
	var replies strings.Builder
	for header := make([]byte, 24); header[1] != noop; {
		_, err := io.ReadFull(s.in, header)
		check(s.t, err)
		body := make([]byte, binary.BigEndian.Uint32(header[8:]))
		_, err = io.ReadFull(s.in, body)
		check(s.t, err)
		key := packets[binary.BigEndian.Uint32(header[12:])].key
		fmt.Fprintf(&replies, "%x cas %d %q\n", header[:16], s.name(key, binary.BigEndian.Uint64(header[16:])), body)
	}
	return replies.String()
}

// Each round starts empty, and sends bursts of pipelined requests in all three protocols.
func TestMemcachedDifferential(t *testing.T) {
	t.Parallel()
	addresses := [2]string{startMemcached(t), startSteleAsMemcached(t)}
	total := 0
	for round := range uint64(*roundsFlag) {
		r := cacheRequests{rand.New(rand.NewPCG(*seedFlag+round, 0))}
		var texts, binaries [2]*cacheSide
		for i, address := range addresses {
			texts[i], binaries[i] = dialCache(t, address), dialCache(t, address)
			texts[i].text("flush_all\r\n")
		}
		history := ""
		for range memcachedBursts {
			var sent string
			var replies [2]string
			count := 1 + r.IntN(8)
			if total += count; r.IntN(3) == 0 {
				var packets []cachePacket
				for i := range count {
					packets = append(packets, r.packet(i == 0))
				}
				sent, replies = fmt.Sprintf("%#v", packets), [2]string{binaries[0].binary(packets), binaries[1].binary(packets)}
			} else {
				sent = r.counter()
				for range count - 1 {
					sent += r.text()
				}
				replies = [2]string{texts[0].text(sent), texts[1].text(sent)}
			}
			if history += sent + "\n"; replies[0] != replies[1] {
				t.Errorf("seed %d:\n%s\nmemcached:\n%s\nStele:\n%s", *seedFlag+round, history, replies[0], replies[1])
				break
			}
		}
		for i := range addresses {
			check(t, texts[i].conn.Close())
			check(t, binaries[i].conn.Close())
		}
	}
	t.Logf("compared %d requests", total)
}
