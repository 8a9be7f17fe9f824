package redis

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/geohash"
)

// placeSearch is a command of the GEORADIUS or the GEOSEARCH family.
type placeSearch struct {
	set structure.SortedSet
	// legacy is GEORADIUS, whose center and radius are not options, and whose target is one.
	legacy, stores bool
	target         []byte

	center        geohash.Point
	origin, shape string // the options that gave the center and the size
	width, height float64
	unit          float64

	order                                 int // 1 for the nearest first, -1 for the farthest
	count                                 int64
	anyWillDo, storeDistance              bool
	withDistance, withScore, withPosition bool
}

type foundPlace struct {
	member          []byte
	score, distance float64
}

func searchRadius(fromMember bool) func(*call) error {
	return func(c *call) (err error) {
		s := placeSearch{legacy: true, shape: "byradius"}
		if s.set, err = c.tx.SortedSet(c.args[1]); err != nil {
			return err
		}
		args := c.args[3:]
		if fromMember {
			err = s.parseMember(c.args[2])
		} else {
			s.center, err = parsePoint(c.args[2:])
			args = args[1:]
		}
		if err == nil && (s.set.Exists() || !fromMember) {
			err = s.parseRadius(args)
		}
		if err != nil {
			return err
		}
		return s.run(c, args[2:])
	}
}

func searchPlaces(c *call) (err error) {
	s, args := placeSearch{stores: c.cmd.flags&writes != 0}, c.args[1:]
	if s.stores {
		s.target, args = args[0], args[1:]
	}
	if s.set, err = c.tx.SortedSet(args[0]); err != nil {
		return err
	}
	return s.run(c, args[1:])
}

func (s *placeSearch) parseMember(member []byte) error {
	score, found := s.set.Score(member)
	if s.center = geohash.FromScore(score); !found && s.set.Exists() {
		return replyError("ERR could not decode requested zset member")
	}
	return nil
}

func (s *placeSearch) parseRadius(args [][]byte) (err error) {
	if s.width, err = parseFloat(args[0]); err != nil {
		return replyError("ERR need numeric radius")
	} else if s.width < 0 {
		return replyError("ERR radius cannot be negative")
	}
	s.unit, err = parseUnit(args[1])
	return err
}

func (s *placeSearch) parseBox(args [][]byte) (err error) {
	if s.width, err = parseFloat(args[0]); err != nil {
		return replyError("ERR need numeric width")
	} else if s.height, err = parseFloat(args[1]); err != nil {
		return replyError("ERR need numeric height")
	} else if s.width < 0 || s.height < 0 {
		return replyError("ERR height or width cannot be negative")
	}
	s.unit, err = parseUnit(args[2])
	return err
}

// parseOption reads the option that starts args, and returns how many of them it takes after its name.
func (s *placeSearch) parseOption(args [][]byte, mayWrite bool) (taken int, err error) {
	name, rest := args[0], args[1:]
	// choose takes one of two options that exclude each other.
	choose := func(chosen *string, option string, needs int) bool {
		ok := !s.legacy && is(name, option) && len(rest) >= needs && (*chosen == "" || *chosen == option)
		if ok {
			*chosen, taken = option, needs
		}
		return ok
	}
	switch {
	case is(name, "withdist"):
		s.withDistance = true
	case is(name, "withhash"):
		s.withScore = true
	case is(name, "withcoord"):
		s.withPosition = true
	case is(name, "any"):
		s.anyWillDo = true
	case is(name, "asc"):
		s.order = 1
	case is(name, "desc"):
		s.order = -1
	case is(name, "count") && len(rest) > 0:
		if s.count, err = parseInt(rest[0]); err == nil && s.count <= 0 {
			err = replyError("ERR COUNT must be > 0")
		}
		taken = 1
	case s.legacy && mayWrite && len(rest) > 0 && which(name, "store", "storedist") >= 0:
		s.stores, s.target, s.storeDistance, taken = true, rest[0], is(name, "storedist"), 1
	case !s.legacy && mayWrite && is(name, "storedist"):
		s.storeDistance = true
	case choose(&s.origin, "frommember", 1):
		err = s.parseMember(rest[0])
	case choose(&s.origin, "fromlonlat", 2):
		s.center, err = parsePoint(rest)
	case choose(&s.shape, "byradius", 2):
		err = s.parseRadius(rest)
	case choose(&s.shape, "bybox", 3):
		err = s.parseBox(rest)
	default:
		err = errSyntax
	}
	return taken, err
}

func (s *placeSearch) details() (n int) {
	for _, wanted := range []bool{s.withDistance, s.withScore, s.withPosition} {
		if wanted {
			n++
		}
	}
	return n
}

func (s *placeSearch) run(c *call, options [][]byte) error {
	for len(options) > 0 {
		taken, err := s.parseOption(options, c.cmd.flags&writes != 0)
		if err != nil {
			return err
		}
		options = options[1+taken:]
	}
	storing, event := "GEOSEARCHSTORE", "geosearchstore"
	if s.legacy {
		storing, event = "STORE option in GEORADIUS", "georadiusstore"
	}
	switch {
	case s.stores && s.details() > 0:
		return errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", storing)
	case !s.legacy && s.origin == "":
		return errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.args[0])
	case s.shape == "":
		return errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", c.args[0])
	case s.anyWillDo && s.count == 0:
		return replyError("ERR the ANY argument requires COUNT argument")
	case s.stores:
		return s.store(c, s.find(), event)
	}
	s.reply(c, s.find())
	return nil
}

func (s *placeSearch) find() (places []foundPlace) {
	if s.count > 0 && s.order == 0 && !s.anyWillDo {
		s.order = 1
	}
	trim := func() {
		if s.order != 0 {
			slices.SortStableFunc(places, func(a, b foundPlace) int { return s.order * cmp.Compare(a.distance, b.distance) })
		}
		if s.count > 0 {
			places = places[:min(int64(len(places)), s.count)]
		}
	}
	shape := geohash.Circle(s.center, s.width*s.unit)
	if s.shape == "bybox" {
		shape = geohash.Box(s.center, s.width*s.unit, s.height*s.unit)
	}
search:
	for _, scores := range shape.Cover() {
		for member, score := range s.set.Between(structure.ScoreCut(scores.Min, false), structure.ScoreCut(scores.Max, false), false) {
			if meters, inside := shape.Contains(geohash.FromScore(score)); inside {
				places = append(places, foundPlace{bytes.Clone(member), score, meters / s.unit})
			}
			if n := int64(len(places)); s.anyWillDo && n == s.count {
				break search
			} else if s.count > 0 && n/2 > max(s.count, 512) {
				trim() // so that memory follows COUNT, and not the area
			}
		}
	}
	trim()
	return places
}

func (s *placeSearch) reply(c *call, places []foundPlace) {
	c.out.Array(len(places))
	for _, p := range places {
		if n := s.details(); n > 0 {
			c.out.Array(1 + n)
		}
		if c.out.Bulk(p.member); s.withDistance {
			c.distance(p.distance)
		}
		if s.withScore {
			c.out.Int(int64(p.score))
		}
		if s.withPosition {
			c.position(geohash.FromScore(p.score))
		}
	}
}

func (s *placeSearch) store(c *call, places []foundPlace, event string) error {
	existed := c.tx.Key(s.target).Delete()
	z, _ := c.tx.SortedSet(s.target) // A missing key is of any kind.
	for _, p := range places {
		if s.storeDistance {
			p.score = p.distance
		}
		z.Put(p.member, p.score)
	}
	return c.store(s.target, existed, int64(len(places)), structure.EventSortedSet, event)
}
