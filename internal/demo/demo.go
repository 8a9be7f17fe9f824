// Package demo fills a server with sample data, and says what to try on it. It is a client like any other.
//   - The shop's data is made up, from a fixed seed. The rest is public data: see data/README.md.
//   - The shop has one mistake, which is that its orders have no index for [Browse]'s query.
package demo

import (
	"bytes"
	"context"
	_ "embed" // for the data
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/load"
	"github.com/steledb/stele/internal/transfer/records"
)

var (
	//go:embed data/earthquakes.jsonl.gz
	earthquakes []byte
	//go:embed data/zipcodes.csv.gz
	zipcodes []byte
)

// Protocols are those that [Load] needs.
var Protocols = []string{"mongo", "sql", "hbase-rest"}

// Load fills an empty server.
func Load(ctx context.Context, server *client.Server) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return importFile(ctx, zipcodes, load.Options{Server: server, Into: client.Name{Database: "places", Table: "zipcodes"}, Key: []string{"zip_code"}})
	})
	group.Go(func() error {
		return importFile(ctx, earthquakes, load.Options{Server: server, Into: client.Name{Database: "mongo_usgs", Table: "earthquakes"}, Key: []string{"id"}})
	})
	group.Go(func() error { return loadShop(ctx, server) })
	return group.Wait()
}

func importFile(ctx context.Context, file []byte, options load.Options) error {
	in, err := records.Open(ctx, "-", bytes.NewReader(file), records.Options{Note: func(string) {}})
	if err != nil {
		return err
	}
	defer in.Close()
	options.Refused, options.Progress = func(string, error) {}, func(int64) {} // the summary has both
	summary, err := load.File(ctx, in, options)
	if err != nil {
		return fmt.Errorf("load %s: %w", options.Into, err)
	} else if !summary.Complete() {
		return fmt.Errorf("load %s: %s", options.Into, summary)
	}
	return nil
}
