//go:build compat && gms_pure_go

package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/wire/admin/query"
)

const patience = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs a server on free ports until the test ends.
func serve(t *testing.T, config server.Config) *server.Server {
	config.Ports = map[string]int{"ring": 0}
	for _, name := range server.Protocols() {
		config.Ports[name] = 0
	}
	s, err := server.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func urlOf(s *server.Server, protocol string) string {
	for _, endpoint := range s.Endpoints() {
		if endpoint.Protocol == protocol {
			return endpoint.URL
		}
	}
	return ""
}

// tab is a browser on one server's console. Its test fails at any error in the browser's log, and at any request
// to another origin.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

// open expects the browser to log only errors that have one of the allowed texts.
func open(t *testing.T, s *server.Server, allowed ...string) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("this test needs chromium on PATH: %v", err)
	}
	// chromedp's own flags keep the browser off the network, and turn its sandbox off only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(patience))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b, messages, requests := tab{t, ctx, urlOf(s, "http")}, chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		release()
		watching.Wait()
	})
	watching.Go(func() {
		for m, err := range messages {
			expected := slices.ContainsFunc(allowed, func(text string) bool { return strings.Contains(m.Text, text) })
			if err == nil && m.Type != chromedp.ConsoleDebug && !expected {
				t.Errorf("the browser logged %v, at %s:%d", m, m.URL, m.Line+1)
			}
		}
	})
	watching.Go(func() {
		for r, err := range requests {
			if err == nil && !strings.HasPrefix(r.Request.URL, b.url) {
				t.Errorf("the page asked for %s", r.Request.URL)
			}
		}
	})
	b.do(chromedp.Navigate(b.url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

// eval returns the value of some JavaScript, as text.
func (b tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check(b.t, err)
	return value
}

func (b tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.eval("Boolean("+condition+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page has:\n%.3000s", condition, b.eval("document.body.innerText"))
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func having(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && (e.textContent + e.ariaLabel).includes(%s))", quote(selector), quote(text))
}

// see waits until an element of a kind shows each text.
func (b tab) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(having(selector, text))
	}
}

func (b tab) click(selector, text string) {
	b.t.Helper()
	b.await(having(selector, text) + " && !document.querySelector('[aria-busy]') || " + having("dialog "+selector, text))
	b.eval(having(selector, text) + ".click()")
}

// visit loads a page afresh.
func (b tab) visit(page string) {
	b.t.Helper()
	b.eval("location.hash = " + quote("#/"+page))
	b.do(chromedp.Reload())
	b.await("document.querySelector('main h1') && !document.querySelector('[aria-busy]')")
}

func (b tab) press(keys string, with ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(with...)))
}

// tabTo presses Tab until an element has the focus, which it must show.
func (b tab) tabTo(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	for presses := 0; b.eval("document.activeElement === "+having(selector, text)) != "true"; presses++ {
		if b.press(kb.Tab); presses > 100 {
			b.t.Fatalf("the Tab key does not reach %s with %q", selector, text)
		}
	}
	if b.eval("document.activeElement.matches(':focus-visible')") != "true" {
		b.t.Errorf("%s does not show its focus", selector)
	}
}

func (b tab) preferScheme(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.t, err)
}

// send makes a request beside the browser, which must succeed. It decodes any reply into a page.
func send(t *testing.T, method, url string, body any) (page query.Page) {
	t.Helper()
	encoded, err := json.Marshal(body)
	check(t, err)
	r, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(encoded))
	check(t, err)
	r.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(r)
	check(t, err)
	_ = json.NewDecoder(reply.Body).Decode(&page) // not every reply is one
	if check(t, reply.Body.Close()); reply.StatusCode >= 300 {
		t.Fatalf("%s %s: %s", method, url, reply.Status)
	}
	return page
}

func run(t *testing.T, s *server.Server, language, text string) {
	t.Helper()
	for _, result := range send(t, "POST", urlOf(s, "http")+"api/queries", query.Request{Language: language, Text: text, Seconds: 300}).Results {
		if result.Error != "" {
			t.Fatalf("%s: %s", result.Statement, result.Error)
		}
	}
}
