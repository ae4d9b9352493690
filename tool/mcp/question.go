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
	sortingTime = 5 * time.Second // for other sessions' calls to end, so that it is plain whose a question is
	parkingTime = 24 * time.Hour
	maxParked   = 1000
)

var (
	errNobodyToAsk = errors.New("no call is in progress whose user could be asked")
	errWhose       = errors.New("calls of several users are in progress, and the client cannot tell which of them to ask; try again")
	errAbandoned   = errors.New("the call has ended, and its user gave no answer")
	errTooMany     = errors.New("too many calls already wait for their users' answers")
)

// A question is a server's request for a person's answer, in the older
// protocols. The server waits for it, in the middle of a call.
type question struct {
	form form
	conn *connection
	id   jsonrpc.ID

	open  context.Context // ends when it is answered or withdrawn, or the connection ends
	close context.CancelFunc
}

// takeQuestion closes the question with an id, and returns it if it was open.
func (c *connection) takeQuestion(id jsonrpc.ID) *question {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.questions[id]
	if q != nil {
		delete(c.questions, id)
		q.close()
	}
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
// progress that does not already wait for an answer.
func (c *connection) elicit(req *jsonrpc.Request, during *call) {
	f, err := readForm(req.Params)
	if err != nil {
		go c.respond(req.ID, nil, err)
		return
	}
	q := &question{form: f, conn: c, id: req.ID}
	q.open, q.close = context.WithCancel(c.life)
	c.mu.Lock()
	c.questions[req.ID] = q
	c.mu.Unlock()
	candidates := []*call{during}
	if during == nil {
		candidates = slices.DeleteFunc(c.calls(), (*call).waits)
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

// deliver gives the question to one of the calls, once those that are still in
// progress are all of one session. Nobody may see another session's question.
func (q *question) deliver(candidates []*call) error {
	ended := make(chan struct{}, 1)
	for _, c := range candidates {
		defer context.AfterFunc(c.running, func() { offerTo(ended, struct{}{}) })()
	}
	limit := time.After(sortingTime)
	for {
		candidates = slices.DeleteFunc(candidates, func(c *call) bool { return c.running.Err() != nil })
		if len(candidates) == 0 {
			return errNobodyToAsk
		}
		chosen := candidates[max(slices.IndexFunc(candidates, func(c *call) bool { return !c.waits() }), 0)]
		questions, timeUp := chosen.questions, (<-chan time.Time)(nil)
		if slices.ContainsFunc(candidates, func(c *call) bool { return c.owner != chosen.owner }) {
			questions, timeUp = nil, limit
		}
		select {
		case questions <- q:
			context.AfterFunc(chosen.life, func() { q.settle(response{}, errAbandoned) })
			return nil
		case <-timeUp:
			return errWhose
		case <-q.open.Done():
			return nil
		case <-ended:
		}
	}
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
