package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/auth"
)

// maxTokensEach is how many a user has at once. Another replaces its oldest.
const maxTokensEach = 32

// tokens are secrets that stand for callers for a time. They lie only in this node's memory. The zero value has none.
type tokens struct {
	mu     sync.Mutex
	held   map[digest]holder
	byUser map[string][]digest
}

// digest keeps the time of a look-up from telling anything of a token.
type digest = [sha256.Size]byte

type holder struct {
	caller  auth.Caller
	expires time.Time
	holds   func() bool
}

// issue returns a token that also ends once holds says no.
func (t *tokens) issue(caller auth.Caller, lasts time.Duration, holds func() bool) string {
	token, name := rand.Text(), caller.Name()
	key := sha256.Sum256([]byte(token))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		t.held, t.byUser = map[digest]holder{}, map[string][]digest{}
	}
	own := slices.DeleteFunc(t.byUser[name], func(key digest) bool { return t.held[key].expires.IsZero() })
	if len(own) == maxTokensEach {
		delete(t.held, own[0])
		own = own[1:]
	}
	t.held[key], t.byUser[name] = holder{caller, time.Now().Add(lasts), holds}, append(own, key)
	return token
}

func (t *tokens) find(token string) (auth.Caller, bool) { return t.look(token, false) }

// take is find for a token's last use.
func (t *tokens) take(token string) (auth.Caller, bool) { return t.look(token, true) }

func (t *tokens) look(token string, last bool) (_ auth.Caller, found bool) {
	key := sha256.Sum256([]byte(token))
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.held[key]
	if found = time.Now().Before(h.expires) && h.holds(); last || !found {
		delete(t.held, key)
	}
	return h.caller, found
}
