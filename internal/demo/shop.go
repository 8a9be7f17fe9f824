package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/transfer/client"
)

const (
	// Each customer has two orders, so that a query for them examines 2,500 for each that it returns.
	customers, orders = 2500, 2 * customers
	// shoppers is how many customers have a cart, a session and a wish list.
	shoppers = 40
)

var (
	products  = strings.Fields("pen pencil notebook stapler ruler eraser marker folder envelope scissors tape lamp")
	homeCodes = strings.Fields("00501 02134 10001 19103 30303 33101 48226 60601 73301 80202 94103 98101")
)

func priceOf(product int) float64 { return float64(150+product*product*25) / 100 }

func loadShop(ctx context.Context, server *client.Server) error {
	random := rand.New(rand.NewPCG(1, 1))
	sold, err := loadOrders(ctx, server, random)
	if err != nil {
		return fmt.Errorf("load the shop's orders: %w", err)
	}
	if err := createParcels(ctx, server); err != nil {
		return fmt.Errorf("make the shop's parcels: %w", err)
	}
	db, err := server.SQL(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	for _, statement := range shopStatements(random, sold) {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}

// loadOrders returns how many of each product they have.
func loadOrders(ctx context.Context, server *client.Server, random *rand.Rand) (sold []int, _ error) {
	mongo, err := server.Mongo(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = mongo.Disconnect(ctx) }()
	sold, all, now := make([]int, len(products)), make([]bson.D, orders), time.Now()
	for i := range all {
		product, quantity := random.IntN(len(products)), 1+random.IntN(5)
		sold[product] += quantity
		all[i] = bson.D{
			{Key: "_id", Value: i + 1}, {Key: "customer", Value: 1 + i%customers}, {Key: "product", Value: products[product]},
			{Key: "quantity", Value: quantity}, {Key: "placed", Value: now.Add(time.Duration(i-orders) * 10 * time.Minute)},
		}
	}
	_, err = mongo.Database("shop").Collection("orders").InsertMany(ctx, all)
	return sold, err
}

// createParcels goes to the REST gateway, since SQL cannot make an HBase table.
func createParcels(ctx context.Context, server *client.Server) error {
	schema := strings.NewReader(`{"ColumnSchema": [{"name": "track"}]}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+server.Address("hbase-rest")+"/parcels/schema", schema)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if text, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusCreated { // what did arrive is the best account
		return fmt.Errorf("%s: %s", reply.Status, text)
	}
	return nil
}

// shopStatements write to every model but the documents.
func shopStatements(random *rand.Rand, sold []int) []string {
	insert := func(into string, count int, row func(i int) string) string {
		rows := make([]string, count)
		for i := range rows {
			rows[i] = "(" + row(i) + ")"
		}
		return "INSERT INTO " + into + " VALUES " + strings.Join(rows, ", ")
	}
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	stages := []string{"packed", "on its way", "delivered"}
	return []string{
		"CREATE DATABASE shop",
		"CREATE TABLE shop.products (name VARCHAR(40) PRIMARY KEY, price DECIMAL(8,2), stock INT)",
		"CREATE TABLE shop.customers (id INT PRIMARY KEY, email VARCHAR(80), zip_code VARCHAR(5))",
		insert("shop.products", len(products), func(i int) string { return fmt.Sprintf("'%s', %.2f, %d", products[i], priceOf(i), random.IntN(500)) }),
		insert("shop.customers", customers, func(i int) string { return fmt.Sprintf("%d, 'customer%[1]d@example.com', '%s'", i+1, pick(homeCodes)) }),
		insert("redis_0.zsets (`key`, value, score)", len(products), func(i int) string { return fmt.Sprintf("'bestsellers', '%s', %d", products[i], sold[i]) }),
		insert("redis_0.hashes (`key`, field, value)", shoppers, func(i int) string {
			return fmt.Sprintf("'cart:%d', '%s', '%d'", i+1, pick(products), 1+random.IntN(3))
		}),
		insert("memcached.items (`key`, value)", shoppers, func(i int) string { return fmt.Sprintf(`'session:%d', '{"customer": %[1]d}'`, i+1) }),
		insert("riak_default.wishlists (`key`, value, content_type)", shoppers, func(i int) string {
			return fmt.Sprintf(`'%d', '["%s", "%s"]', 'application/json'`, i+1, products[i%len(products)], products[(i+5)%len(products)])
		}),
		// A parcel's key is its order's number backwards, so that new ones spread over the table.
		insert("hbase_default.parcels (row_key, family, qualifier, value)", shoppers, func(i int) string {
			return fmt.Sprintf("REVERSE('%d'), 'track', 'stage', '%s'", orders-i, pick(stages))
		}),
	}
}
