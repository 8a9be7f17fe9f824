package pb

import (
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/object/mapreduce"
	"github.com/steledb/stele/internal/wire/riak"
)

// more is called after each page of results. It sends the page if they are streamed, and else bounds the one message.
func (c *conn) more(code byte, stream bool) error {
	if !stream && len(c.out) > riak.MaxReplyBytes {
		return riak.ErrTooLong
	} else if !stream {
		return headroom.Check(len(c.out))
	}
	err := c.send()
	c.begin(code)
	return err
}

func (c *conn) listBuckets(m *message) error {
	var t target
	roles, stream := layout{1: timeoutField, 3: typeField}, false
	for t.next(m, roles) {
		stream = stream || m.number == 2 && m.bool()
	}
	if err := c.admit(&t, m, roles); err != nil {
		return err
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	c.begin(codeBuckets + 1)
	err := c.EachBucketPage(ctx, c.caller, t.Type, func(names []string) error {
		for _, name := range names {
			c.out = appendBytes(c.out, 1, name)
		}
		return c.more(codeBuckets+1, stream)
	})
	if err != nil {
		return err
	} else if stream {
		c.out = appendBool(c.out, 2, true)
	}
	return c.end()
}

// search sends the matches of a request, and leaves the last message open.
func (c *conn) search(t *target, request *riak.IndexRequest, code byte, stream bool) (continuation string, err error) {
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	c.begin(code)
	request.Bucket = t.Bucket
	return c.Search(ctx, request, func(page []object.Match) error {
		for _, match := range page {
			if request.WithTerms() {
				c.out = appendStrings(c.out, 2, match.Term, match.Key)
			} else {
				c.out = appendBytes(c.out, 1, match.Key)
			}
		}
		return c.more(code, stream)
	})
}

func (c *conn) listKeys(m *message) error {
	var t target
	if err := c.admit(&t, m, layout{1: bucketField, 2: timeoutField, 3: typeField}); err != nil {
		return err
	} else if _, err := c.search(&t, &riak.IndexRequest{Query: object.Query{Index: object.BucketIndex}}, codeKeys+1, true); err != nil {
		return err
	}
	c.out = appendBool(c.out, 2, true)
	return c.end()
}

var indexLayout = layout{1: bucketField, 4: keyField, 11: timeoutField, 12: typeField}

func (c *conn) index(m *message) error {
	var t target
	var request riak.IndexRequest
	stream := false
	for t.next(m, indexLayout) {
		switch m.number {
		case 2:
			request.Index = m.string()
		case 3:
			request.Ranged = m.bool()
		case 5:
			request.Min = m.string()
		case 6:
			request.Max = m.string()
		case 7:
			request.ReturnTerms = m.bool()
		case 8:
			stream = m.bool()
		case 9:
			request.Limit = int(uint32(m.uint()))
		case 10:
			request.Continuation = m.string()
		case 13:
			request.Regex = m.string()
		case 15:
			return riak.Unsupported("cover_context")
		case 16:
			if m.bool() {
				return riak.Unsupported("return_body in an index query")
			}
		}
	}
	if err := c.admit(&t, m, indexLayout); err != nil {
		return err
	} else if !request.Ranged {
		request.Min, request.Max = t.Key, t.Key
	}
	continuation, err := c.search(&t, &request, codeIndex+1, stream)
	if err != nil {
		return err
	}
	if c.out = appendText(c.out, 3, continuation); stream {
		c.out = appendBool(c.out, 4, true)
	}
	return c.end()
}

func (c *conn) mapReduce(m *message) (err error) {
	var text []byte
	for m.next() {
		if m.number == 1 {
			text, err = riak.Text(m.bytes())
			m.fail(err)
		} else if m.number == 2 && m.string() != "application/json" {
			return riak.Unsupported("a job that is not application/json")
		}
	}
	if m.err != nil {
		return m.err
	}
	job, err := mapreduce.Parse(c.ctx, c.Service, text, func(b object.Bucket) error { return riak.Permit(c.caller, c.level, b) })
	if err != nil {
		return err
	}
	err = job.Run(c.ctx, func(phase int, results [][]byte) error {
		c.begin(codeMapReduce + 1)
		c.out = appendBytes(appendUint(c.out, 1, uint64(phase)), 2, mapreduce.AppendList(nil, results))
		return c.send()
	})
	if err != nil {
		return err
	}
	c.begin(codeMapReduce + 1)
	c.out = appendBool(c.out, 3, true)
	return c.end()
}
