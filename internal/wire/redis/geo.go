package redis

import (
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/geohash"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var geoCommands = []command{
	row("geoadd", -5, writes, oneKey, addPlaces),
	row("geodist", -4, reads, oneKey, distanceBetween),
	row("geopos", -2, reads, oneKey, describePlaces((*call).position, func(c *call) { c.out.NullArray() })),
	row("geohash", -2, reads, oneKey, describePlaces(
		func(c *call, p geohash.Point) { c.out.Text(p.String()) }, func(c *call) { c.out.Null() })),
	row("georadius", -6, writes, radiusKeys(6), searchRadius(false)),
	row("georadius_ro", -6, reads, oneKey, searchRadius(false)),
	row("georadiusbymember", -5, writes, radiusKeys(5), searchRadius(true)),
	row("georadiusbymember_ro", -5, reads, oneKey, searchRadius(true)),
	row("geosearch", -7, reads, oneKey, searchPlaces),
	row("geosearchstore", -8, writes, twoKeys, searchPlaces),
}

// radiusKeys finds the target of STORE among the options, which start at an argument.
func radiusKeys(options int) keySpec {
	return keySpec{first: 1, last: 1, step: 1, find: func(dst, args [][]byte) [][]byte {
		for i := options; i+1 < len(args); i++ {
			if which(args[i], "store", "storedist") >= 0 {
				dst, i = append(dst, args[i+1]), i+1
			}
		}
		return dst
	}}
}

func parsePoint(args [][]byte) (p geohash.Point, err error) {
	if p.Longitude, err = parseFloat(args[0]); err == nil {
		p.Latitude, err = parseFloat(args[1])
	}
	if err == nil && !p.Valid() {
		err = errorf("ERR invalid longitude,latitude pair %s,%s", sixDecimals(p.Longitude), sixDecimals(p.Latitude))
	}
	return p, err
}

// sixDecimals is C's %f.
func sixDecimals(f float64) string {
	if math.IsInf(f, 0) {
		return string(resp.AppendDouble(nil, f))
	}
	return strconv.FormatFloat(f, 'f', 6, 64)
}

// parseUnit returns the meters in a unit.
func parseUnit(arg []byte) (float64, error) {
	if i := which(arg, "m", "km", "ft", "mi"); i >= 0 {
		return [...]float64{1, 1000, 0.3048, 1609.34}[i], nil
	}
	return 0, replyError("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func (c *call) position(p geohash.Point) {
	c.out.Array(2)
	c.out.Double(p.Longitude)
	c.out.Double(p.Latitude)
}

func (c *call) distance(d float64) {
	c.out.Text(strconv.FormatFloat(math.RoundToEven(d*1e4)/1e4, 'f', 4, 64))
}

func addPlaces(c *call) error {
	const onlyNew, onlyOld, countChanged = 0, 1, 2
	var options [3]bool
	args := c.args[2:]
	for ; len(args) > 0 && which(args[0], "nx", "xx", "ch") >= 0; args = args[1:] {
		options[which(args[0], "nx", "xx", "ch")] = true
	}
	if len(args) == 0 || len(args)%3 != 0 || options[onlyNew] && options[onlyOld] {
		return errSyntax
	}
	scores := make([]float64, len(args)/3)
	for i := range scores {
		p, err := parsePoint(args[3*i:])
		if err != nil {
			return err
		}
		scores[i] = p.Score()
	}
	z, err := c.tx.SortedSet(c.args[1])
	if err != nil {
		return err
	}
	var added, changed int64
	for i, score := range scores {
		old, found := z.Score(args[3*i+2])
		if found && (options[onlyNew] || old == score) || !found && options[onlyOld] {
			continue
		}
		z.Replace(args[3*i+2], old, found, score)
		if changed++; !found {
			added++
		}
	}
	if changed > 0 {
		c.notify(structure.EventSortedSet, "zadd", c.args[1])
	}
	if options[countChanged] {
		return c.integer(changed)
	}
	return c.integer(added)
}

func distanceBetween(c *call) (err error) {
	unit := 1.0
	if len(c.args) > 5 {
		return errSyntax
	} else if len(c.args) == 5 {
		if unit, err = parseUnit(c.args[4]); err != nil {
			return err
		}
	}
	z, err := c.tx.SortedSet(c.args[1])
	if err != nil {
		return err
	}
	from, hasFrom := z.Score(c.args[2])
	to, hasTo := z.Score(c.args[3])
	if !hasFrom || !hasTo {
		return c.null()
	}
	c.distance(geohash.Distance(geohash.FromScore(from), geohash.FromScore(to)) / unit)
	return nil
}

func describePlaces(describe func(*call, geohash.Point), missing func(*call)) func(*call) error {
	return func(c *call) error {
		z, err := c.tx.SortedSet(c.args[1])
		if err != nil {
			return err
		}
		c.out.Array(len(c.args) - 2)
		for _, member := range c.args[2:] {
			if score, found := z.Score(member); found {
				describe(c, geohash.FromScore(score))
			} else {
				missing(c)
			}
		}
		return nil
	}
}
