package redis

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/glob"
	"github.com/steledb/stele/internal/wire/redis/lua"
	"github.com/steledb/stele/internal/wire/redis/rdb"
)

func callFunction(c *call) error {
	set, err := c.libraries()
	if err != nil {
		return err
	}
	function := set.functions[strings.ToLower(string(c.args[1]))]
	if function == nil {
		return replyError("ERR Function not found")
	}
	keys, args, err := splitKeys(c)
	if errors.Is(err, errNotInteger) {
		return replyError("ERR Bad number of keys provided")
	} else if err != nil {
		return err
	}
	return c.runProgram(function, functionKind, keys, args)
}

func loadLibrary(c *call) error {
	last, taken := len(c.args)-1, c.tx.Libraries()
	for _, option := range c.args[2:last] {
		if taken = nil; !is(option, "replace") {
			return errorf("ERR Unknown option given: %s", option)
		}
	}
	library, err := c.compileLibrary(string(c.args[last]), taken)
	if err != nil {
		return err
	}
	set, err := c.libraries()
	if err == nil {
		err = c.install(set, library)
	}
	c.out.Text(library.Name)
	return err
}

// deleteLibrary compiles nothing, so that it can remove a library that does not load.
func deleteLibrary(c *call) error {
	stored := maps.Clone(c.tx.Libraries())
	if stored[string(c.args[2])] == nil {
		return replyError("ERR Library not found")
	}
	delete(stored, string(c.args[2]))
	c.tx.SetLibraries(stored)
	return c.ok()
}

func flushLibraries(c *call) error {
	if len(c.args) > 3 {
		return c.subcommandError()
	}
	if len(c.args) == 3 && which(c.args[2], "sync", "async") < 0 {
		return replyError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.out.OK()
	return c.install(newLibrarySet())
}

func dumpLibraries(c *call) error {
	var codes []string
	for _, name := range slices.Sorted(maps.Keys(c.tx.Libraries())) {
		codes = append(codes, string(c.tx.Libraries()[name]))
	}
	c.out.Bulk(rdb.EncodeLibraries(codes))
	return nil
}

func restoreLibraries(c *call) error {
	const appending, flushing = 0, 2
	policy := appending
	if len(c.args) > 4 {
		return c.subcommandError()
	} else if len(c.args) == 4 {
		if policy = which(c.args[3], "append", "replace", "flush"); policy < 0 {
			return replyError("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
		}
	}
	codes, err := rdb.DecodeLibraries(c.args[2])
	if errors.Is(err, rdb.ErrUnsupported) {
		return replyError("ERR given type is not a function")
	} else if err != nil {
		return payloadError(err)
	}
	size := 0
	for _, code := range codes {
		if size += len(code); size > maxLibraryBytes {
			return errLibrariesTooLarge // before they are compiled, which takes far more
		}
	}
	added, taken := make([]*lua.Library, len(codes)), map[string][]byte{}
	for i, code := range codes {
		if added[i], err = c.compileLibrary(code, taken); err != nil {
			return err
		}
		if taken[added[i].Name] = []byte{}; policy == appending && c.tx.Libraries()[added[i].Name] != nil {
			return errorf("ERR Library %s already exists", added[i].Name)
		}
	}
	set := newLibrarySet()
	if policy != flushing {
		if set, err = c.libraries(); err != nil {
			return err
		}
	}
	c.out.OK()
	return c.install(set, added...)
}

func listLibraries(c *call) error {
	var pattern []byte
	var withCode, filtered bool
	for args := c.args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "withcode") && !withCode:
			withCode = true
		case !is(args[0], "libraryname") || filtered:
			return errorf("ERR Unknown argument %s", args[0])
		case len(args) == 1:
			return replyError("ERR library name argument was not given")
		default:
			pattern, filtered, args = bytes.ToLower(args[1]), true, args[1:]
		}
	}
	set, err := c.libraries()
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(set.libraries)), func(name string) bool {
		return filtered && !glob.Match(pattern, strings.ToLower(name))
	})
	c.out.Array(len(names))
	for _, name := range names {
		describeLibrary(c, set.libraries[name], withCode)
	}
	return nil
}

func (c *call) texts(texts ...string) {
	for _, text := range texts {
		c.out.Text(text)
	}
}

func describeLibrary(c *call, library *lua.Library, withCode bool) {
	if withCode {
		c.out.Map(4)
	} else {
		c.out.Map(3)
	}
	c.texts("library_name", library.Name, "engine", "LUA", "functions")
	c.out.Array(len(library.Functions))
	for _, function := range library.Functions {
		c.out.Map(3)
		if c.texts("name", function.Name, "description"); function.Description == nil {
			c.out.Null()
		} else {
			c.out.Text(*function.Description)
		}
		c.out.Text("flags")
		c.out.Set(len(function.Flags.Names()))
		for _, flag := range function.Flags.Names() {
			c.out.Status(flag)
		}
	}
	if withCode {
		c.texts("library_code", library.Code)
	}
}

func functionStats(c *call) error {
	if running, err := runningFunctionStats(c); running {
		return err
	}
	reply := func() {
		set, err := c.libraries()
		if c.tx.Fail(err); err == nil {
			c.out.Map(2)
			c.out.Text("running_script")
			c.out.Null()
			engineStats(c, set)
		}
	}
	if c.nested {
		reply()
	} else {
		c.conn.transact(structure.Scope{}, reply)
	}
	return nil
}

// runningFunctionStats replies without a transaction, which would wait for the function.
func runningFunctionStats(c *call) (running bool, err error) {
	r := &c.server.scripts.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.running
	if busy := c.server.busy.Load(); p.kind == scriptKind && busy != nil {
		return true, *busy
	} else if p.kind != functionKind {
		return false, nil
	}
	c.out.Map(2)
	c.out.Text("running_script")
	c.out.Map(3)
	c.texts("name", p.name, "command")
	c.out.Bulks(p.args)
	c.out.Text("duration_ms")
	c.out.Int(time.Since(p.started).Milliseconds())
	engineStats(c, c.server.scripts.libraries.Load())
	return true, nil
}

func engineStats(c *call, set *librarySet) {
	c.out.Text("engines")
	c.out.Map(1)
	c.out.Text("LUA")
	c.out.Map(2)
	c.out.Text("libraries_count")
	c.out.Int(int64(len(set.libraries)))
	c.out.Text("functions_count")
	c.out.Int(int64(len(set.functions)))
}
