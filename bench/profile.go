package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/steledb/stele/bench/harness"
)

// profile runs rounds of each workload on Stele alone, for as long as a profile takes.
func (b *bench) profile(ctx context.Context, m match) error {
	port, err := harness.FreePort()
	if err := errors.Join(err, os.MkdirAll(b.profiles, 0o755)); err != nil {
		return err
	}
	seconds := max(1, b.Rounds*int(b.Duration/time.Second))
	url := fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/profile?seconds=%d", port, seconds)
	return b.with(ctx, b.steleProgram(m.protocol, m.cache, append(m.flags(), "--port", fmt.Sprint("http=", port))...), func(stele *harness.Server) error {
		for _, w := range m.workloads {
			if err := w.Prepare(stele.Addr); err != nil {
				return err
			}
			saved := make(chan error, 1)
			go func() { saved <- download(url, filepath.Join(b.profiles, m.protocol+"-"+w.Name+".prof")) }()
			for len(saved) == 0 {
				result, err := b.Round(w, stele)
				if err != nil {
					return err
				}
				fmt.Printf("%s: %v\n", w.Name, result)
			}
			if err := <-saved; err != nil {
				return err
			}
		}
		return nil
	})
}

func download(url, path string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(reply.Body)
	if err := errors.Join(err, reply.Body.Close()); err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, body)
	}
	return os.WriteFile(path, body, 0o644)
}
