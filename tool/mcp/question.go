package mcp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	sortingTime = 5 * time.Second // for other calls to end, so that it is plain whose a question is
	sortingTick = 20 * time.Millisecond
	parkingTime = 24 * time.Hour
	maxParked   = 1000
)

var (
	errNobodyToAsk = errors.New("no call is in progress whose user could be asked")
	errWhose       = errors.New("several calls are in progress, and the client cannot tell which of them the question is about; try again, with no other call beside this one")
	errAbandoned   = errors.New("the call has ended, and its user gave no answer")
	errTooMany     = errors.New("too many calls already wait for their users' answers")
)

// A question is a server's request for a person's answer, in the older
// protocols. The server waits for it, in the middle of a call.
type question struct {
	form form
	conn *connection
	id   jsonrpc.ID

	caveat string // for the person, if it may have been given to the wrong call

	open  context.Context // ends when it is answered or withdrawn, or the connection ends
	close context.CancelFunc
}

// takeQuestion closes the question with an id, and returns it if it was open.
func (c *connection) takeQuestion(id jsonrpc.ID) *question {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.questions, func(q *question) bool { return q.id == id })
	if i < 0 {
		return nil
	}
	q := c.questions[i]
	c.questions = slices.Delete(c.questions, i, i+1)
	q.close()
	return q
}

// settle answers the question, and reports whether the server still waited.
func (q *question) settle(r response, err error) bool {
	if q.open.Err() != nil || q.conn.takeQuestion(q.id) == nil {
		return false
	}
	go q.conn.respond(q.id, r, err)
	return true
}

// elicit takes a question. Unless the wire knows, it may belong to any call in
// progress that does not already wait for an answer, or to any if they all do.
func (c *connection) elicit(req *jsonrpc.Request, during *call) {
	f, err := readForm(req.Params)
	if err != nil {
		go c.respond(req.ID, nil, err)
		return
	}
	q := &question{form: f, conn: c, id: req.ID}
	q.open, q.close = context.WithCancel(c.life)
	c.mu.Lock()
	c.questions = append(c.questions, q)
	c.mu.Unlock()
	candidates := []*call{during}
	if during == nil {
		if candidates = slices.DeleteFunc(c.calls(), (*call).waits); len(candidates) == 0 {
			candidates = c.calls()
		}
	}
	go func() {
		if err := q.deliver(candidates); err != nil {
			q.settle(response{}, err)
		}
	}()
}

func (c *call) waits() bool {
	q := c.asking.Load()
	return q != nil && q.open.Err() == nil
}

// deliver gives the question to one of the calls. It must not guess: a person
// could see another session's question, or the call that did ask would run for
// ever beside a held one, so that its run never came to rest.
func (q *question) deliver(candidates []*call) error {
	limit := time.After(sortingTime)
	for {
		candidates = slices.DeleteFunc(candidates, func(c *call) bool { return c.running.Err() != nil })
		if len(candidates) == 0 {
			return errNobodyToAsk
		}
		if chosen := q.choose(candidates); chosen != nil {
			select {
			case chosen.questions <- q:
				context.AfterFunc(chosen.life, func() { q.settle(response{}, errAbandoned) })
				return nil
			case <-chosen.running.Done():
				return errAbandoned
			case <-q.open.Done():
				return nil
			}
		}
		select {
		case <-time.After(sortingTick):
		case <-limit:
			return errWhose
		case <-q.open.Done():
			return nil
		}
	}
}

// choose returns the call to hold for the question, or nil if that is not yet plain.
func (q *question) choose(candidates []*call) *call {
	if q.caveat = ""; len(candidates) == 1 {
		return candidates[0]
	}
	free := slices.DeleteFunc(slices.Clone(candidates), (*call).waits)
	if !slices.ContainsFunc(candidates, func(c *call) bool { return c.owner != candidates[0].owner }) {
		q.caveat = "This may be about any of the calls that were made together.\n"
		if paired := q.conn.pair(q); slices.Contains(free, paired) {
			return paired
		}
	}
	if len(free) == 1 {
		return free[0]
	}
	return nil
}

// pair returns nil unless there is a question for every call. Then it takes the
// server to have asked in the order in which it was called.
func (c *connection) pair(q *question) *call {
	calls := c.calls()
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.questions, q); i >= 0 && len(calls) == len(c.questions) {
		return calls[i]
	}
	return nil
}

// A parking keeps the calls that are held for a question, by their tokens. Only
// this process can go on with them. Nothing says when a run has ended without
// an answer, so a call is abandoned after a day.
type parking struct {
	mu    sync.Mutex
	calls map[string]parked
}

type parked struct {
	call  *call
	timer *time.Timer
}

func (p *parking) put(c *call) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls == nil {
		p.calls = map[string]parked{}
	}
	if len(p.calls) >= maxParked {
		return false
	}
	p.calls[c.token] = parked{c, time.AfterFunc(parkingTime, func() {
		if p.take(c.token) != nil {
			c.abandon()
		}
	})}
	return true
}

func (p *parking) take(token string) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, ok := p.calls[token]
	if ok {
		delete(p.calls, token)
		found.timer.Stop()
	}
	return found.call
}
