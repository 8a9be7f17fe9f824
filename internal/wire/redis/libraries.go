package redis

import (
	"bytes"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/steledb/stele/internal/wire/redis/lua"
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
