package server

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

const (
	defaultPage = 100
	maxPage     = 1000
	maxWait     = 60 // seconds
)

// pageBytes is the size at which a page ends early.
func (x *exchange) pageBytes() int { return int(x.handler.opts.MaxBufferBytes / 8) }

// page responds with a list under a key, and with "next" if there is more. For
// each item, show returns its view, or nil to leave it out, and its cursor.
func page[T any](x *exchange, key string, items iter.Seq2[T, error], show func(T) (any, string, error)) error {
	limit, err := x.number("limit", defaultPage, 1, maxPage)
	if err != nil {
		return err
	}
	views, response, last, size := []json.RawMessage{}, map[string]any{}, "", 0
	for item, err := range items {
		if journal.Unreadable(err) && x.session == nil {
			x.skipAll(err) // it comes last in a list of many sessions, and hides none of the others
			break
		} else if err != nil {
			return err
		}
		v, cursor, err := show(item)
		if err != nil {
			return err
		}
		if v == nil {
			continue
		}
		text, err := json.Marshal(v)
		if err != nil {
			return err
		}
		if size += len(text); len(views) == limit || len(views) > 0 && size > x.pageBytes() {
			response["next"] = last
			break
		}
		views, last = append(views, text), cursor
	}
	response[key] = views
	return x.respondList(response)
}

// newest reports whether the caller asks for the newest first.
func (x *exchange) newest() (bool, error) {
	switch x.r.URL.Query().Get("order") {
	case "":
		return false, nil
	case "newest":
		return true, nil
	default:
		return false, invalid(`order must be "newest", or left out`)
	}
}

// full reports whether the caller asks for what the default view hides.
func (x *exchange) full() (bool, error) {
	switch x.r.URL.Query().Get("view") {
	case "":
		return false, nil
	case "full":
		return true, x.need(Inspect, x.session.ID())
	default:
		return false, invalid(`view must be "full", or left out`)
	}
}

func (x *exchange) state() error {
	full, err := x.full()
	if err != nil {
		return err
	}
	snap, err := x.session.Snapshot(x.ctx)
	if err != nil {
		return err
	}
	total, err := x.session.Usage(x.ctx)
	if unreadablePast := journal.Damaged(err); err != nil && !unreadablePast {
		return err
	}
	state := struct {
		view.Session
		Total  snapshot.Usage   `json:"total_usage"`
		Config *snapshot.Config `json:"config,omitzero"`
	}{Session: view.SessionOf(snap), Total: total}
	if full {
		state.Config = new(snap.Input().Config)
	}
	return x.respond(http.StatusOK, state)
}

func (x *exchange) erase() error {
	runs := []string{}
	for run, err := range x.session.Runs(x.ctx, 0) {
		if journal.Damaged(err) { // which must not keep it from being deleted
			break
		} else if err != nil {
			return err
		}
		runs = append(runs, run.ID)
	}
	if err := x.session.Erase(x.ctx); err != nil {
		return err
	}
	return x.respond(http.StatusOK, map[string]any{"session": x.session.ID(), "runs": runs})
}

func (x *exchange) turns() error {
	full, err := x.full()
	if err != nil {
		return err
	}
	after, err := x.number("after", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	newest, err := x.newest()
	if err != nil {
		return err
	}
	q := pawl.TurnQuery{Role: snapshot.Role(x.r.URL.Query().Get("role")), Newest: newest, After: after}
	return page(x, "turns", x.session.Turns(x.ctx, q), func(turn snapshot.Turn) (any, string, error) {
		shown := struct {
			view.Turn
			Provider []snapshot.ProviderData `json:"provider,omitzero"`
		}{Turn: view.TurnOf(turn)}
		if full {
			shown.Model = turn.Model
			for block := range turn.Blocks.All() {
				if block.Provider.Data != "" {
					shown.Provider = append(shown.Provider, block.Provider)
				}
			}
		}
		return shown, strconv.Itoa(turn.Depth), nil
	})
}

func (x *exchange) runs() error {
	after, err := x.number("after", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	return page(x, "runs", x.session.Runs(x.ctx, after), func(run snapshot.Run) (any, string, error) {
		return view.RunOf(run), strconv.Itoa(run.Number), nil
	})
}

func (x *exchange) run() error {
	seconds, err := x.number("wait", 0, 0, maxWait)
	if err != nil {
		return err
	}
	run := x.session.Run(x.r.PathValue("run"))
	if seconds > 0 {
		if err := x.wait(run, time.Duration(seconds)*time.Second); errors.Is(err, pawl.ErrStranded) {
			return err
		}
	}
	result, err := run.Result(x.ctx)
	if err != nil {
		return err
	}
	shown := struct {
		view.Run
		Reply     *view.Turn      `json:"reply,omitzero"`
		Value     json.RawMessage `json:"value,omitzero"`
		Held      bool            `json:"held"`
		Pending   []view.Call     `json:"pending"`
		NotBefore time.Time       `json:"not_before,omitzero"`
	}{Run: view.RunOf(result.Run), Pending: []view.Call{}}
	if result.Reply.ID != "" {
		shown.Reply = new(view.TurnOf(result.Reply))
	}
	if result.Run.Phase == snapshot.Settled {
		if shown.Value, err = run.Value(x.ctx); err != nil {
			return err
		}
	}
	if phase := result.Run.Phase; phase == snapshot.Dispatching || phase == snapshot.Idle {
		snap, err := x.session.Snapshot(x.ctx)
		if err != nil {
			return err
		}
		state, id := view.SessionOf(snap), result.Run.ID
		if i := slices.IndexFunc(state.Scheduled, func(s view.Scheduled) bool { return s.Run == id }); i >= 0 {
			shown.NotBefore = state.Scheduled[i].NotBefore
		} else if state.Run == id || slices.Contains(state.Waiting, id) {
			// An input that has yet to start waits for the same calls as the run before it.
			shown.Held, shown.Pending = state.Held, slices.DeleteFunc(state.Pending, func(c view.Call) bool { return c.Detached })
		} else if phase == snapshot.Idle { // it is to tell the outcome of a detached call
			shown.Pending = view.CallsOf(slices.Values(owner.Blocking(snap, id)))
			shown.Held = len(shown.Pending) > 0
		}
	}
	return x.respond(http.StatusOK, shown)
}

// wait waits for a run, a drain or a time limit. Unless the run is stranded, its
// record then says how the wait ended.
func (x *exchange) wait(run *pawl.Run, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(x.ctx, limit)
	defer cancel()
	go func() {
		select {
		case <-x.handler.draining:
			cancel()
		case <-ctx.Done():
		}
	}()
	_, err := run.Wait(ctx)
	return err
}
