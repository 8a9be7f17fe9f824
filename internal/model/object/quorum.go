package object

import (
	"cmp"
	"fmt"
	"strconv"
)

// Quorum is a number of replicas, or a name for one. Zero leaves it to the bucket.
type Quorum int

// The quorums that are not positive numbers.
const (
	// None is the number zero.
	None Quorum = -1 - iota
	Majority
	All
)

// Asks reports whether q itself calls for a replica.
func (q Quorum) Asks() bool { return q != 0 && q != None }

// ParseQuorum reads a number, or one of Riak's names.
func ParseQuorum(text string) (Quorum, error) {
	switch text {
	case "default":
		return 0, nil
	case "one":
		return 1, nil
	case "quorum":
		return Majority, nil
	case "all":
		return All, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, invalid("a quorum is a number, \"one\", \"quorum\", \"all\" or \"default\", and not %q", text)
	}
	return cmp.Or(Quorum(n), None), nil
}

// Choice is a yes or a no. Zero leaves it to the bucket.
type Choice int8

// The choices.
const (
	Yes Choice = 1
	No  Choice = -1
)

// ChoiceOf returns Yes or No.
func ChoiceOf(yes bool) Choice {
	if yes {
		return Yes
	}
	return No
}

// Quorums is what one request asks of the replicas. The zero value leaves it all to the bucket.
type Quorums struct {
	R, PR, W, DW, PW Quorum
	// N, if set, asks fewer replicas than the bucket's n_val.
	N                               int
	NotFoundOK, BasicQuorum, Sloppy Choice
}

// Needs is [Quorums] in plain numbers. R and W are at least 1, and at least PR, and PW and DW.
type Needs struct {
	N, R, PR, W, DW, PW             int
	NotFoundOK, BasicQuorum, Sloppy bool
}

// Needs fills a request's quorums in from the bucket's. Those of a bucket are capped at N, and those of a request refused.
func (p *Props) Needs(q Quorums) (needs Needs, err error) {
	n := cmp.Or(q.N, p.NVal)
	if n < 1 || n > p.NVal {
		return needs, fmt.Errorf("%w: the request's n_val is %d, and the bucket's %d", ErrBadQuorum, n, p.NVal)
	}
	count := func(name string, asked, usual Quorum) int {
		if int(asked) > n {
			err = fmt.Errorf("%w: %s is %d, and n_val is %d", ErrBadQuorum, name, asked, n)
		}
		switch quorum := cmp.Or(asked, usual); quorum {
		case None:
			return 0
		case Majority:
			return n/2 + 1
		case All:
			return n
		default:
			return min(int(quorum), n)
		}
	}
	d := &p.Quorums
	needs = Needs{
		N: n, R: count("r", q.R, d.R), PR: count("pr", q.PR, d.PR),
		W: count("w", q.W, d.W), DW: count("dw", q.DW, d.DW), PW: count("pw", q.PW, d.PW),
		NotFoundOK: cmp.Or(q.NotFoundOK, d.NotFoundOK) == Yes, BasicQuorum: cmp.Or(q.BasicQuorum, d.BasicQuorum) == Yes,
		Sloppy: q.Sloppy != No,
	}
	if q.DW == 0 { // or w=1 alone would still wait for a majority
		needs.DW = min(needs.DW, max(needs.W, 1))
	}
	needs.R, needs.W = max(needs.R, needs.PR, 1), max(needs.W, needs.PW, needs.DW, 1)
	return needs, err
}
