package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

// Program is a compiled script, or a function of a library.
type Program struct {
	// Name is a function's name, or a script's [Digest].
	Name        string
	Description *string
	Flags       Flags
	// Declared is false for a script with no shebang, whose flags are therefore unknown.
	Declared bool

	function *interp.Function
	isScript bool
}

// Flags are what a program declares of itself: one bit for each of flagNames.
type Flags uint8

// NoWrites is the only flag that means anything without replicas, eviction or cluster slots.
const NoWrites Flags = 1

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

// Names lists the flags that are set.
func (f Flags) Names() (names []string) {
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (f *Flags) add(name string) bool {
	i := slices.Index(flagNames, name)
	if i >= 0 {
		*f |= 1 << i
	}
	return i >= 0
}

// Digest returns the name of a script: its SHA-1 in hexadecimal.
func Digest(source []byte) string {
	sum := sha1.Sum(source)
	return hex.EncodeToString(sum[:])
}

// cutShebang returns the words of the first line, and the rest, which keeps its line numbers.
func cutShebang(source string) (words []string, body string, ok bool) {
	line, _, ok := strings.Cut(source, "\n")
	if !ok {
		return nil, "", false
	}
	// A word may be quoted, as in name="mine".
	quotes := strings.NewReplacer(`"`, "", `'`, "")
	balanced := strings.Count(line, `"`)%2 == 0 && strings.Count(line, `'`)%2 == 0
	return strings.Fields(quotes.Replace(line)), source[len(line):], balanced
}

// Compile compiles the body of an EVAL.
func Compile(source []byte) (*Program, error) {
	p, body := &Program{Name: Digest(source), isScript: true}, string(source)
	if p.Declared = strings.HasPrefix(body, "#!"); p.Declared {
		words, rest, ok := cutShebang(body)
		if body = rest; !ok {
			return nil, refuse("Invalid script shebang")
		}
		if err := p.declare(words); err != nil {
			return nil, err
		}
	}
	var err error
	if p.function, err = interp.Compile("user_script", body); err != nil {
		return nil, refuse("Error compiling script (new function): %v", err)
	}
	return p, nil
}

func (p *Program) declare(shebang []string) error {
	if shebang[0] != "#!lua" {
		return refuse("Unexpected engine in script shebang: %s", shebang[0])
	}
	for _, option := range shebang[1:] {
		names, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return refuse("Unknown lua shebang option: %s", option)
		}
		for name := range strings.SplitSeq(names, ",") {
			if names != "" && !p.Flags.add(name) {
				return refuse("Unexpected flag in script shebang: %s", name)
			}
		}
	}
	return nil
}

// Library is what FUNCTION LOAD makes.
type Library struct {
	Name, Code string
	// Functions are in the order of their registration.
	Functions []*Program
}

const (
	loadTimeout = 500 * time.Millisecond
	badName     = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
)

func validName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// LibraryName checks a library's first line, and returns the name that it gives.
func LibraryName(code string) (string, error) {
	if !strings.HasPrefix(code, "#!") {
		return "", refuse("Missing library metadata")
	}
	words, _, ok := cutShebang(code)
	if !ok {
		return "", refuse("Invalid library metadata")
	}
	for i, word := range words[1:] {
		if !strings.HasPrefix(strings.ToLower(word), "name=") {
			return "", refuse("Invalid metadata value given: %s", word)
		}
		if i > 0 {
			return "", refuse("Invalid metadata value, name argument was given multiple times")
		}
	}
	if len(words) == 1 {
		return "", refuse("Library name was not given")
	}
	name := words[1][len("name="):]
	if !validName(name) {
		return "", refuse(badName)
	}
	if engine := words[0][len("#!"):]; !strings.EqualFold(engine, "lua") {
		return "", refuse("Engine '%s' not found", engine)
	}
	return name, nil
}

// Load compiles a library and runs it, so that it registers its functions. It may be called while a
// program runs. Code that is trusted to end, because it has been loaded before, has no time limit:
// a busy machine must not make a stored library vanish.
func (s *Sandbox) Load(code string, trusted bool) (*Library, error) {
	name, err := LibraryName(code)
	if err != nil {
		return nil, err
	}
	_, body, _ := cutShebang(code)
	chunk, err := interp.Compile("user_function", body)
	if err != nil {
		return nil, refuse("Error compiling function: %v", err)
	}
	r := &registry{library: &Library{Name: name, Code: code}, taken: map[string]bool{}}
	api := s.commonAPI()
	api.Set("register_function", interp.NewFunction(r.register))
	m := interp.New(MaxMemoryBytes)
	m.Globals = seal(interp.NewRecord("redis", seal(api)))
	if !trusted {
		defer time.AfterFunc(loadTimeout, func() { m.Interrupt("FUNCTION LOAD timeout") }).Stop()
	}
	if _, err := m.Run(chunk); err != nil {
		return nil, refuse("Error registering functions: %s", errorText(err.Value))
	}
	if r.closed = true; len(r.library.Functions) == 0 {
		return nil, refuse("No functions registered")
	}
	return r.library, nil
}

// registry collects the functions of a library that is loading.
type registry struct {
	library *Library
	taken   map[string]bool
	closed  bool
}

func (r *registry) register(c interp.Call) int {
	require(c, !r.closed, "redis.register_function can only be called on FUNCTION LOAD command")
	require(c, len(c.Args) == 1 || len(c.Args) == 2, "wrong number of arguments to redis.register_function")
	p, ok := &Program{Declared: true}, false
	if len(c.Args) == 1 {
		p.describe(c)
	} else {
		p.Name, ok = interp.ToString(c.Arg(1))
		require(c, ok, "first argument to redis.register_function must be a string")
		p.function, ok = c.Arg(2).(*interp.Function)
		require(c, ok, "second argument to redis.register_function must be a function")
	}
	require(c, validName(p.Name), badName)
	require(c, !r.taken[strings.ToLower(p.Name)], "Function already exists in the library")
	c.Charge(interp.ObjectBytes)
	r.taken[strings.ToLower(p.Name)], r.library.Functions = true, append(r.library.Functions, p)
	return 0
}

// describe reads the named arguments of redis.register_function.
func (p *Program) describe(c interp.Call) {
	t, ok := c.Arg(1).(*interp.Table)
	require(c, ok, "calling redis.register_function with a single argument is only applicable to Lua table "+
		"(representing named arguments).")
	for key, value := range t.All() {
		name, ok := interp.ToString(key)
		require(c, ok, "named argument key given to redis.register_function is not a string")
		switch strings.ToLower(name) {
		case "function_name":
			p.Name, ok = interp.ToString(value)
			require(c, ok, "function_name argument given to redis.register_function must be a string")
			require(c, p.Name != "", badName)
		case "description":
			text, ok := interp.ToString(value)
			require(c, ok, "description argument given to redis.register_function must be a string")
			p.Description = &text
		case "callback":
			p.function, ok = value.(*interp.Function)
			require(c, ok, "callback argument given to redis.register_function must be a function")
		case "flags":
			flags, ok := value.(*interp.Table)
			require(c, ok, "flags argument to redis.register_function must be a table representing function flags")
			for i := 1; flags.At(i) != nil; i++ {
				require(c, p.Flags.add(strings.ToLower(interp.Describe(flags.At(i)))), "unknown flag given")
			}
		default:
			require(c, false, "unknown argument given to redis.register_function")
		}
	}
	require(c, p.Name != "", "redis.register_function must get a function name argument")
	require(c, p.function != nil, "redis.register_function must get a callback argument")
}
