package redis

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/glob"
	"github.com/steledb/stele/internal/wire/redis/lua"
	"github.com/steledb/stele/internal/wire/redis/rdb"
)

// maxLibraryBytes bounds the code of all libraries, which every node keeps in memory.
const maxLibraryBytes = 16 << 20

var errLibrariesTooLarge = errorf("ERR the libraries would take more than %d MiB", maxLibraryBytes>>20)

// libraryCache is the last set of libraries that a transaction has seen. The model's code is the
// truth: another node may change it, and a transaction that changes it may fail.
type libraryCache = atomic.Pointer[librarySet]

// librarySet is compiled libraries. It does not change once it is in the cache.
type librarySet struct {
	code      map[string][]byte
	libraries map[string]*lua.Library
	functions map[string]*lua.Program // by name in lower case
}

func newLibrarySet() *librarySet {
	return &librarySet{map[string][]byte{}, map[string]*lua.Library{}, map[string]*lua.Program{}}
}

func (s *librarySet) add(library *lua.Library, code []byte) error {
	for _, function := range library.Functions {
		if s.functions[strings.ToLower(function.Name)] != nil {
			return errorf("ERR Function %s already exists", function.Name)
		}
		s.functions[strings.ToLower(function.Name)] = function
	}
	s.code[library.Name], s.libraries[library.Name] = code, library
	return nil
}

// without returns a copy that lacks the libraries whose names drop accepts.
func (s *librarySet) without(drop func(name string) bool) *librarySet {
	rest := newLibrarySet()
	for name, library := range s.libraries {
		if !drop(name) {
			_ = rest.add(library, s.code[name]) // They did not clash before.
		}
	}
	return rest
}

// libraries returns the stored libraries, compiling those that are new to this process.
func (c *call) libraries() (*librarySet, error) {
	stored, cached := c.tx.Libraries(), c.server.scripts.libraries.Load()
	if cached != nil && maps.EqualFunc(cached.code, stored, bytes.Equal) {
		return cached, nil
	}
	set := newLibrarySet()
	for name, code := range stored {
		var library *lua.Library
		var err error
		if cached != nil && bytes.Equal(cached.code[name], code) {
			library = cached.libraries[name]
		} else if library, err = c.server.sandbox().Load(string(code), true); err != nil {
			return nil, errorf("ERR the stored library '%s' does not load: %v", name, err)
		}
		if err := set.add(library, code); err != nil {
			return nil, err
		}
	}
	c.server.scripts.libraries.Store(set)
	return set, nil
}

// install stores the libraries of base and of added, which replace any of the same names.
func (c *call) install(base *librarySet, added ...*lua.Library) error {
	names := map[string]bool{}
	for _, library := range added {
		names[library.Name] = true
	}
	set, size := base.without(func(name string) bool { return names[name] }), 0
	for _, library := range added {
		if err := set.add(library, []byte(library.Code)); err != nil {
			return err
		}
	}
	for _, code := range set.code {
		size += len(code)
	}
	if size > maxLibraryBytes {
		return errLibrariesTooLarge
	}
	c.tx.SetLibraries(set.code)
	c.server.scripts.libraries.Store(set)
	return nil
}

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

// compileLibrary refuses a library whose name is among those taken.
func (c *call) compileLibrary(code string, taken map[string][]byte) (*lua.Library, error) {
	if name, err := lua.LibraryName(code); err == nil && taken[name] != nil {
		return nil, errorf("ERR Library '%s' already exists", name)
	}
	library, err := c.server.sandbox().Load(code, false)
	if err != nil {
		return nil, replyError(err.Error())
	}
	return library, nil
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
