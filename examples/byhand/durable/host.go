package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A record is one write to storage.
type record struct {
	Rules   int               // fsm.Rules when it was written
	Signals []json.RawMessage // all that were stepped since the last record
	Persist json.RawMessage   // the effect, with the facts
}

// A host drives one session. After a failed write it must be dropped, and the session opened again.
type host struct {
	write func(record) error // returns once the record is durable
	model *script.Model
	tool  func(snapshot.Call) snapshot.Result

	s       snapshot.Snapshot
	unsaved []json.RawMessage // the signals for the next record
	todo    []effect.Effect   // those whose step is durable
}

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }

// step steps the signals, stores what they change and queues their other effects.
func (h *host) step(signals ...signal.Signal) error {
	for _, sig := range signals {
		encoded, err := signal.Marshal(sig)
		if err != nil {
			return err
		}
		next, effects := fsm.Step(h.s, sig)
		h.unsaved = append(h.unsaved, encoded)
		for _, e := range effects {
			switch e := e.(type) {
			case effect.Reject:
				return e
			case effect.Persist:
				if err := h.save(e); err != nil {
					return err
				}
			default:
				h.todo = append(h.todo, e)
			}
		}
		h.s = next
	}
	return nil
}

func (h *host) save(e effect.Persist) error {
	encoded, err := effect.Marshal(e)
	if err != nil {
		return err
	}
	r := record{Rules: fsm.Rules, Signals: h.unsaved, Persist: encoded}
	h.unsaved = nil
	return h.write(r)
}

// drive performs effects until there are none left.
func (h *host) drive(ctx context.Context) (err error) {
	for ; len(h.todo) > 0 && err == nil; h.todo = h.todo[1:] {
		switch e := h.todo[0].(type) {
		case effect.InvokeModel:
			err = h.invokeModel(ctx, e)
		case effect.RunTool:
			err = h.runTool(e)
		}
	}
	return err
}

func (h *host) invokeModel(ctx context.Context, e effect.InvokeModel) error {
	var answers []signal.Signal
	end, err := h.model.Stream(ctx, e.Request, func(d snapshot.Delta) {
		answers = append(answers, signal.Emission{Ticket: e.Ticket, Delta: d})
	})
	if err != nil {
		failure := snapshot.Failure{Message: err.Error()}
		errors.As(err, &failure) // a driver's own failure says whether a retry could help
		return h.step(append(answers, signal.Fault{At: now(), Ticket: e.Ticket, Failure: failure})...)
	}
	return h.step(append(answers, signal.StreamEnd{At: now(), Ticket: e.Ticket, Completion: end})...)
}

func (h *host) runTool(e effect.RunTool) error {
	if err := h.step(signal.ToolStarted{At: now(), Ticket: e.Ticket}); err != nil {
		return err
	}
	if call, _ := h.s.Call(e.Ticket); call.Stage != snapshot.StageRunning {
		return nil // the call is no longer wanted, as after an abort
	}
	result := h.tool(e.Call)
	return h.step(signal.ToolSettled{At: now(), Ticket: e.Ticket, Result: result})
}

// load rebuilds a session from its facts, and from the deltas of a reply that was arriving.
func load(records []record) (s snapshot.Snapshot, _ error) {
	for _, r := range records {
		signals, persist, err := r.decode()
		if err != nil {
			return s, err
		}
		for _, sig := range signals {
			if _, ok := sig.(signal.Emission); ok {
				s, _ = fsm.StepUnder(r.Rules, s, sig)
			}
		}
		s = s.Apply(persist.Facts)
	}
	return s, nil
}

// resume takes up a stored session, and queues the work that its last host left.
func (h *host) resume(records []record) (err error) {
	if h.s, err = load(records); err != nil {
		return err
	}
	signals := fsm.Takeover(h.s, h.s, snapshot.Checks{}, now())
	return h.step(append(signals, signal.Tick{At: now()})...)
}

// replay rebuilds a session from its signals alone, each under the rules that first stepped it.
func replay(records []record) (s snapshot.Snapshot, _ error) {
	for _, r := range records {
		signals, _, err := r.decode()
		if err != nil {
			return s, err
		}
		for _, sig := range signals {
			s, _ = fsm.StepUnder(r.Rules, s, sig)
		}
	}
	return s, nil
}

func (r record) decode() (signals []signal.Signal, persist effect.Persist, _ error) {
	if r.Rules < 1 || r.Rules > fsm.Rules {
		return nil, persist, fmt.Errorf("a record has rules %d, and this release has 1 to %d", r.Rules, fsm.Rules)
	}
	for _, encoded := range r.Signals {
		sig, err := signal.Unmarshal(encoded)
		if err != nil {
			return nil, persist, err
		}
		signals = append(signals, sig)
	}
	e, err := effect.Unmarshal(r.Persist)
	persist, ok := e.(effect.Persist)
	if err == nil && !ok {
		err = errors.New("a record has no facts")
	}
	return signals, persist, err
}
