package redis

import (
	"strings"
	"sync"

	"github.com/steledb/stele/internal/wire/redis/lua"
)

// A script may use keys that it has not declared, so it runs alone.
const (
	runsScript  = writes | alone | noScript
	readsScript = reads | alone | noScript
)

var scriptKeys = keySpec{count: 2}

var scriptCommands = []command{
	row("eval", -3, runsScript, scriptKeys, eval),
	row("eval_ro", -3, readsScript, scriptKeys, eval),
	row("evalsha", -3, runsScript, scriptKeys, evalDigest),
	row("evalsha_ro", -3, readsScript, scriptKeys, evalDigest),
	row("fcall", -3, runsScript, scriptKeys, callFunction),
	row("fcall_ro", -3, readsScript, scriptKeys, callFunction),
	container("script",
		row("load", 3, local|noScript, noKeys, loadScript),
		row("exists", -3, local|noScript, noKeys, scriptsExist),
		row("flush", -2, admin|local|noScript, noKeys, flushScripts),
		row("kill", 2, admin|local|noScript|whileBusy, noKeys, killScript),
		row("debug", 3, local|noScript, noKeys, debugScripts),
	),
	container("function",
		row("load", -3, writes|alone|noScript, noKeys, loadLibrary),
		row("delete", 3, writes|alone|noScript, noKeys, deleteLibrary),
		row("flush", -2, writes|alone|noScript, noKeys, flushLibraries),
		row("restore", -3, writes|alone|noScript, noKeys, restoreLibraries),
		row("dump", 2, reads|noScript, noKeys, dumpLibraries),
		row("list", -2, reads|noScript, noKeys, listLibraries),
		row("stats", 2, reads|local|noScript|whileBusy, noKeys, functionStats),
		row("kill", 2, admin|local|noScript|whileBusy, noKeys, killScript),
	),
}

// scripting is the scripts and functions that a server has compiled.
type scripting struct {
	cache     scriptCache
	runner    runner
	libraries libraryCache
}

const (
	// maxEvaluatedScripts is how many scripts of EVAL are kept, as in Redis.
	maxEvaluatedScripts = 500
	// maxCachedBytes bounds the source of EVAL's scripts, and also that of SCRIPT LOAD's.
	maxCachedBytes = 32 << 20
)

// scriptCache holds scripts by their digests. Those of SCRIPT LOAD stay until they are flushed, and
// those of EVAL until they are the least recently used.
type scriptCache struct {
	mu                sync.Mutex
	loaded, evaluated scriptShelf
	uses              int64
}

type scriptShelf struct {
	scripts map[string]*cachedScript
	bytes   int
}

type cachedScript struct {
	*lua.Program
	bytes   int
	lastUse int64
}

func (s *scriptShelf) add(script *cachedScript) {
	if s.remove(script.Name); s.scripts == nil {
		s.scripts = map[string]*cachedScript{}
	}
	s.scripts[script.Name], s.bytes = script, s.bytes+script.bytes
}

func (s *scriptShelf) remove(digest string) {
	if script := s.scripts[digest]; script != nil {
		s.bytes -= script.bytes
		delete(s.scripts, digest)
	}
}

func (s *scriptShelf) evictOne() {
	var oldest *cachedScript
	for _, script := range s.scripts {
		if oldest == nil || script.lastUse < oldest.lastUse {
			oldest = script
		}
	}
	s.remove(oldest.Name)
}

func (s *scriptCache) get(digest string) *lua.Program {
	s.mu.Lock()
	defer s.mu.Unlock()
	if script := s.loaded.scripts[digest]; script != nil {
		return script.Program
	}
	script := s.evaluated.scripts[digest]
	if script == nil {
		return nil
	}
	s.uses++
	script.lastUse = s.uses
	return script.Program
}

// compile returns a script from the cache, or puts it there. With keep, it is never evicted.
func (s *scriptCache) compile(source []byte, keep bool) (program *lua.Program, err error) {
	const overheadBytes = 64
	if program = s.get(lua.Digest(source)); program != nil && !keep {
		return program, nil
	} else if program == nil {
		if program, err = lua.Compile(source); err != nil {
			return nil, replyError(err.Error())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uses++
	switch script := (&cachedScript{program, overheadBytes + len(source), s.uses}); {
	case s.loaded.scripts[program.Name] != nil:
	case !keep:
		for s.evaluated.add(script); len(s.evaluated.scripts) > maxEvaluatedScripts || s.evaluated.bytes > maxCachedBytes; {
			s.evaluated.evictOne()
		}
	case s.loaded.bytes+script.bytes > maxCachedBytes:
		return nil, errorf("ERR the loaded scripts would take more than %d MiB. Try SCRIPT FLUSH.", maxCachedBytes>>20)
	default:
		s.evaluated.remove(program.Name)
		s.loaded.add(script)
	}
	return program, nil
}

func (s *scriptCache) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.loaded.scripts) + len(s.evaluated.scripts)
}

// splitKeys returns the keys and the other arguments of a script or a function.
func splitKeys(c *call) (keys, args [][]byte, err error) {
	n, err := parseInt(c.args[2])
	switch rest := c.args[3:]; {
	case err != nil:
		return nil, nil, err
	case n < 0:
		return nil, nil, replyError("ERR Number of keys can't be negative")
	case n > int64(len(rest)):
		return nil, nil, replyError("ERR Number of keys can't be greater than number of args")
	default:
		return rest[:n], rest[n:], nil
	}
}

func eval(c *call) error {
	keys, args, err := splitKeys(c)
	if err != nil {
		return err
	}
	program, err := c.server.scripts.cache.compile(c.args[1], false)
	if err != nil {
		return err
	}
	return c.runProgram(program, scriptKind, keys, args)
}

const errNoScript replyError = "NOSCRIPT No matching script. Please use EVAL."

func evalDigest(c *call) error {
	const digestBytes = 40
	if len(c.args[1]) != digestBytes {
		return errNoScript
	}
	keys, args, err := splitKeys(c)
	if err != nil {
		return err
	}
	program := c.server.scripts.cache.get(strings.ToLower(string(c.args[1])))
	if program == nil {
		return errNoScript
	}
	return c.runProgram(program, scriptKind, keys, args)
}

func loadScript(c *call) error {
	program, err := c.server.scripts.cache.compile(c.args[2], true)
	if err == nil {
		c.out.Text(program.Name)
	}
	return err
}

func scriptsExist(c *call) error {
	c.out.Array(len(c.args) - 2)
	for _, digest := range c.args[2:] {
		c.out.Flag(c.server.scripts.cache.get(strings.ToLower(string(digest))) != nil)
	}
	return nil
}

func flushScripts(c *call) error {
	if len(c.args) > 3 || len(c.args) == 3 && which(c.args[2], "sync", "async") < 0 {
		return replyError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	s := &c.server.scripts.cache
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded, s.evaluated = scriptShelf{}, scriptShelf{}
	return c.ok()
}

func debugScripts(c *call) error {
	switch which(c.args[2], "no", "yes", "sync") {
	case -1:
		return replyError("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	case 0:
		return c.ok()
	}
	return replyError("ERR the Lua debugger is not supported by Stele")
}
