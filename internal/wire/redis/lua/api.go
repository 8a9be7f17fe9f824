package lua

import (
	"context"
	"log/slog"
	"math"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// commonAPI is the part of the table redis that a library sees while it loads.
func (s *Sandbox) commonAPI() *interp.Table {
	api, number := interp.NewLibrary(map[string]interp.Native{"log": s.writeLog}), 0
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		api.Set(name, interp.Int(level))
	}
	for part := range strings.SplitSeq(s.version, ".") {
		n, _ := strconv.Atoi(part)
		number = number<<8 | n
	}
	api.Set("REDIS_VERSION", s.version)
	api.Set("REDIS_VERSION_NUM", interp.Int(number))
	return api
}

// api is the table redis.
func (s *Sandbox) api() *interp.Table {
	api := interp.NewLibrary(map[string]interp.Native{
		"call": s.call, "setresp": s.setResp, "acl_check_cmd": s.checkCommand,
		"sha1hex": sha1Hex, "set_repl": setReplication, "error_reply": errorReply, "status_reply": statusReply,
		"pcall": func(c interp.Call) int { result, _ := s.command(c); return c.Return(result) },
	})
	for key, value := range s.commonAPI().All() {
		api.Set(key, value)
	}
	for flags, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		api.Set(name, interp.Int(flags))
	}
	api.Set("REPL_SLAVE", api.Field("REPL_REPLICA"))
	return api
}

func errorTable(text string) *interp.Table { return interp.NewRecord("err", text) }

// require raises an error in the way of the functions of the table redis: as a table, with no position.
func require(c interp.Call, ok bool, problem string) {
	if !ok {
		c.Throw(errorTable("ERR " + problem))
	}
}

func (s *Sandbox) call(c interp.Call) int {
	result, failed := s.command(c)
	if failed {
		c.Throw(result)
	}
	return c.Return(result)
}

func (s *Sandbox) command(c interp.Call) (result interp.Value, failed bool) {
	args, problem := commandArguments(c)
	if problem != "" {
		return errorTable("ERR " + problem), true
	}
	s.scratch = resp.Writer{Bytes: s.scratch.Bytes[:0], Three: s.run.three}
	var reply resp.Value
	if s.run.failure = s.run.host.Call(&s.scratch, args); s.run.failure == nil {
		reply, _, s.run.failure = resp.Parse(s.scratch.Bytes)
	}
	if s.run.failure != nil {
		c.Abort(nil)
	}
	return s.fromReply(reply), reply.Kind == resp.Error
}

// commandArguments copies the arguments into one new buffer.
func commandArguments(c interp.Call) (args [][]byte, problem string) {
	const numberBytes = 32
	if len(c.Args) == 0 {
		return nil, "Please specify at least one argument for this redis lib call"
	}
	size := 0
	for _, arg := range c.Args {
		switch arg := arg.(type) {
		case string:
			size += len(arg)
		case float64:
			size += numberBytes
		default:
			return nil, "Lua redis lib command arguments must be strings or integers"
		}
	}
	c.Charge(size + interp.ObjectBytes*len(c.Args))
	buffer, args := make([]byte, 0, size), make([][]byte, len(c.Args))
	for i, arg := range c.Args {
		start := len(buffer)
		if text, ok := arg.(string); ok {
			buffer = append(buffer, text...)
		} else {
			buffer = appendArgument(buffer, arg.(float64))
		}
		args[i] = buffer[start:len(buffer):len(buffer)]
	}
	return args, ""
}

// appendArgument keeps every digit of a number, unlike tostring.
func appendArgument(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return interp.AppendNumber(dst, f, interp.Digits)
	case f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return resp.AppendDouble(dst, f)
}

func (s *Sandbox) setResp(c interp.Call) int {
	require(c, len(c.Args) == 1, "redis.setresp() requires one argument.")
	version, _ := interp.ToNumber(c.Arg(1))
	require(c, version >= 2 && version < 4, "RESP version must be 2 or 3.")
	s.run.three = version >= 3
	return 0
}

func (s *Sandbox) checkCommand(c interp.Call) int {
	args, problem := commandArguments(c)
	require(c, problem == "", problem)
	exists, fits := s.run.host.Known(args)
	require(c, exists, "Invalid command passed to redis.acl_check_cmd()")
	require(c, fits, "Wrong number of args for redis.acl_check_cmd()")
	return c.Return(true)
}

var logLevels = []slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}

func (s *Sandbox) writeLog(c interp.Call) int {
	const maxLineBytes = 1024
	require(c, len(c.Args) >= 2, "redis.log() requires two arguments or more.")
	level, ok := interp.ToNumber(c.Arg(1))
	require(c, ok, "First argument must be a number (log level).")
	require(c, level > -1 && level < float64(len(logLevels)), "Invalid log level.")
	var words []string
	for _, arg := range c.Args[1:] {
		if word, ok := interp.ToString(arg); ok {
			words = append(words, word[:min(len(word), maxLineBytes)])
		}
	}
	line := strings.Join(words, " ")
	s.log.Log(context.Background(), logLevels[int(level)], "redis.log", "text", line[:min(len(line), maxLineBytes)])
	return 0
}

func sha1Hex(c interp.Call) int {
	require(c, len(c.Args) == 1, "wrong number of arguments")
	text, _ := interp.ToString(c.Arg(1))
	return c.Return(Digest(c.Append(nil, text)))
}

// setReplication checks its argument and changes nothing: every write is stored, as it is on a primary.
func setReplication(c interp.Call) int {
	require(c, len(c.Args) == 1, "redis.set_repl() requires one argument.")
	flags, _ := interp.ToNumber(c.Arg(1))
	require(c, flags > -1 && flags < 4, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	return 0
}

const wrongReplyArguments = "ERR wrong number or type of arguments"

func errorReply(c interp.Call) int {
	text, ok := c.Arg(1).(string)
	if !ok || len(c.Args) != 1 {
		return c.Return(errorTable(wrongReplyArguments))
	}
	code, message, found := strings.Cut(strings.TrimPrefix(beforeNUL(text), "-"), " ")
	if !found {
		code, message = "ERR", code
	}
	c.ChargeString(len(text))
	return c.Return(errorTable(code + " " + strings.Trim(message, "\r\n")))
}

func statusReply(c interp.Call) int {
	if _, ok := c.Arg(1).(string); !ok || len(c.Args) != 1 {
		return c.Return(errorTable(wrongReplyArguments))
	}
	return c.Return(interp.NewRecord("ok", c.Arg(1)))
}
