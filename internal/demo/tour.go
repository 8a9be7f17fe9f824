package demo

import (
	"fmt"
	"net"
	"strings"

	"github.com/steledb/stele/internal/transfer/client"
)

const introduction = `
Loaded:
  mongo_usgs.earthquakes   a week of earthquakes, from the U.S. Geological Survey (public domain)
  places.zipcodes          U.S. postal codes, from GeoNames, geonames.org (CC BY 4.0)
  a made-up shop           shop.products and shop.customers (CQL), mongo_shop.orders, carts and bestsellers in Redis,
                           sessions in memcached, hbase_default.parcels and riak_default.wishlists
`

// step is something to try. Its command has {stele} for a client's command and flags, and {host}, {port} and {address}
// for those of its first protocol.
type step struct {
	protocols        string
	purpose, command string
}

var steps = []step{
	{"http", "Open the console in a browser", "http://{address}/"},
	{"sql", "Join MongoDB's orders with two CQL tables", `{stele} "SELECT z.city, SUM(o.quantity) AS items FROM mongo_shop.orders o
      JOIN shop.customers c ON c.id = o.customer JOIN places.zipcodes z ON z.zip_code = c.zip_code
      GROUP BY z.city ORDER BY items DESC LIMIT 5"`},
	{"sql", "Ask SQL about nested documents", `{stele} "SELECT properties->>'$.title' AS quake FROM mongo_usgs.earthquakes
      ORDER BY properties->'$.mag' DESC LIMIT 3"`},
	{"http mongo", "The shop has one modelling mistake. Ask the advisor for it, and for its fix", "{stele}"},
	{"mongo", "Use the clients that you already have", `mongosh mongodb://{address}/usgs --eval 'db.earthquakes.countDocuments({"properties.mag": {$gte: 5}})'`},
	{"cql", "", `cqlsh {host} {port} -e "SELECT * FROM places.zipcodes WHERE zip_code = '00501'"`},
	{"redis", "", "redis-cli -h {host} -p {port} zrange bestsellers 0 2 rev withscores"},
	{"riak", "", "curl http://{address}/buckets/wishlists/keys/7"},
	{"hbase-rest", "", "curl -H 'Accept: application/octet-stream' http://{address}/parcels/0005/track:stage"},
}

// subcommands are those that reach each protocol.
var subcommands = map[string]string{"sql": "sql", "http": "advise"}

// Tour returns what there is, and things to try with the protocols that have ports. The program is how a shell runs stele.
func Tour(program string, server *client.Server) string {
	var b strings.Builder
	b.WriteString(introduction + "\nThings to try, in another terminal:\n")
	purpose := ""
	for _, s := range steps {
		if s.purpose != "" {
			purpose = s.purpose
		}
		protocols, served := strings.Fields(s.protocols), true
		for _, name := range protocols {
			served = served && server.Ports[name] != 0
		}
		if !served {
			continue
		} else if purpose != "" {
			b.WriteString("\n  # " + purpose + "\n")
			purpose = ""
		}
		address := server.Address(protocols[0])
		host, port, _ := net.SplitHostPort(address)
		stele := program + " " + subcommands[protocols[0]]
		if host != "127.0.0.1" {
			stele += " --host " + host
		}
		if (&client.Server{Host: host}).Address(protocols[0]) != address {
			stele += " --port " + port
		}
		fmt.Fprintf(&b, "  %s\n", strings.NewReplacer("{stele}", stele, "{address}", address, "{host}", host, "{port}", port).Replace(s.command))
	}
	return b.String() + "\nCtrl-C stops the server and removes its data.\n"
}
