package resp

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

// parseAll gives the parser its input step bytes at a time.
func parseAll(input []byte, step int) (requests string, err error) {
	var p Parser
	for start, end := 0, 0; end < len(input); {
		end = min(end+step, len(input))
		for {
			args, length, err := p.Next(nil, input[start:end])
			if err != nil {
				return requests, err
			} else if length == 0 {
				break
			}
			requests, start = requests+fmt.Sprintf("%q", args), start+length
		}
	}
	return requests, nil
}

var requestCases = map[string]string{
	"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*0\r\n*-1\r\n":  `["GET" ""][][]`,
	"\r\nSET a \"b\\x41\\n\" 'it\\'s' \"\"\nPING": `[]["SET" "a" "bA\n" "it's" ""]`,
	"GET \"a\"b\n":                          "unbalanced quotes in request",
	"*1\r\n:1\r\n":                          "expected '$', got ':'",
	"*1\r\n$-1\r\n":                         "invalid bulk length",
	"*1\r\n$67108865\r\n":                   "invalid bulk length",
	"*16777217\r\n":                         "invalid multibulk length",
	"*x\r\n":                                "invalid multibulk length",
	strings.Repeat("a", MaxLineBytes+1):     "too big inline request",
	"*" + strings.Repeat("1", MaxLineBytes): "too big mbulk count string",
}

func TestRequests(t *testing.T) {
	for input, want := range requestCases {
		got, err := parseAll([]byte(input), len(input))
		if err != nil {
			got = string(err.(ProtocolError))
		}
		if got != want {
			t.Errorf("%.40q gives %s, want %s", input, got, want)
		}
	}
}

func FuzzRequests(f *testing.F) {
	for input := range requestCases {
		f.Add([]byte(input[:min(len(input), 100)]))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		input = input[:min(len(input), 4096)]
		whole, wholeErr := parseAll(input, len(input))
		if pieces, err := parseAll(input, 1); pieces != whole || err != wholeErr {
			t.Errorf("whole it gives %s, %v, and in pieces %s, %v", whole, wholeErr, pieces, err)
		}
		if words, ok := Split(nil, AppendQuoted(nil, input)); !ok || len(words) != 1 || !bytes.Equal(words[0], input) {
			t.Errorf("quoted, it reads back as %q", words)
		}
	})
}

func FuzzReplies(f *testing.F) {
	f.Add([]byte("%1\r\n+a\r\n~3\r\n,1.5\r\n#t\r\n=5\r\ntxt:a\r\n"))
	f.Add([]byte("*2\r\n$-1\r\n$99999999999\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		parsed, rest, err := Parse(input)
		if used := input[:len(input)-len(rest)]; err != nil || bytes.Count(used, []byte("\n")) != bytes.Count(used, []byte("\r\n")) {
			return
		}
		if read, err := Read(bufio.NewReader(bytes.NewReader(input))); err != nil || read.String() != parsed.String() {
			t.Errorf("from memory it is %s, and from a stream %s, %v", parsed, read, err)
		}
	})
}

func TestDoubles(t *testing.T) {
	for _, want := range strings.Fields("1000000000000000000 5e+18 1.2345678e+20 0.000001 1e-7 1.2345678e-4 0.0012345678 " +
		"1.234512345678e+4 1234.12345678 -1.5 1e-320 inf -inf") {
		if f, _ := strconv.ParseFloat(want, 64); string(AppendDouble(nil, f)) != want {
			t.Errorf("%s is written as %s", want, AppendDouble(nil, f))
		}
	}
}

func FuzzParseInt(f *testing.F) {
	for _, seed := range []any{0, "-0", "01", "+1", math.MinInt64, uint64(1 << 63), "99999999999999999999"} {
		f.Add(fmt.Sprint(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		if got, ok := ParseInt([]byte(text)); ok != (err == nil && strconv.FormatInt(want, 10) == text) || ok && got != want {
			t.Errorf("%q gives %d, %v", text, got, ok)
		}
	})
}
