package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// This file shows the BeforeInput hooks all that enters a session from outside. They
// are asked before any signal is sent, so what they remove is stored nowhere.

// Message is pawl.InputTurn.
type Message struct {
	Namespace string
	Caller    snapshot.Caller
	Role      snapshot.Role
	Kind      string

	Text  string
	Files []snapshot.Block
}

// The kinds of [Message].
const (
	KindMessage   = "message"
	KindArguments = "arguments"
	KindDecision  = "decision"
	KindResult    = "result"
)

// ask shows a value to hooks in order, until one fails or done holds.
func ask[T any](ctx context.Context, hooks []func(context.Context, *T) error, v *T, done func() bool) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a hook panicked: %v", p)
		}
	}()
	for _, hook := range hooks {
		if err := hook(ctx, v); err != nil || done != nil && done() {
			return err
		}
	}
	return nil
}

// A refusal is the rejection of an input, and the hook's error that brought it about.
type refusal struct {
	effect.Reject
	cause error
}

func (r refusal) Unwrap() []error { return []error{r.Reject, r.cause} }

// screen returns the blocks of one turn as the hooks leave them. The message has all but its content.
func (d *Definition) screen(ctx context.Context, m Message, blocks snapshot.List[snapshot.Block]) (snapshot.List[snapshot.Block], error) {
	if len(d.BeforeInput) == 0 {
		return blocks, nil
	}
	text := snapshot.Turn{Blocks: blocks}.Text()
	files := slices.DeleteFunc(blocks.Slice(), func(b snapshot.Block) bool { return b.Type != snapshot.BlockFile })
	m.Text, m.Files = text, slices.Clone(files)
	if text == "" && len(files) == 0 {
		return blocks, nil
	}
	if err := ask(ctx, d.BeforeInput, &m, nil); err != nil {
		return blocks, refusal{effect.Reject{Code: effect.Forbidden, Message: "the input was refused: " + err.Error()}, err}
	}
	if m.Text == text && snapshot.ListOf(m.Files...).Equal(snapshot.ListOf(files...)) {
		return blocks, nil
	}
	if m.Text != "" {
		m.Files = append(m.Files, snapshot.Text(m.Text))
	}
	others := slices.DeleteFunc(blocks.Slice(), func(b snapshot.Block) bool { return b.Type == snapshot.BlockFile || b.Type == snapshot.BlockText })
	return snapshot.ListOf(m.Files...).Append(others...), nil
}

func (d *Definition) screenTurns(ctx context.Context, namespace string, caller snapshot.Caller, turns snapshot.List[snapshot.Turn]) (_ snapshot.List[snapshot.Turn], err error) {
	screened := turns.Slice()
	for i := 0; i < len(screened) && err == nil; i++ {
		screened[i].Blocks, err = d.screen(ctx, Message{Namespace: namespace, Caller: caller, Role: screened[i].Role, Kind: KindMessage}, screened[i].Blocks)
	}
	return snapshot.ListOf(screened...), err
}

// ScreenSubmit screens each turn of a submit.
func (d *Definition) ScreenSubmit(ctx context.Context, namespace string, sig *signal.Submit) (err error) {
	if len(d.BeforeInput) == 0 {
		return nil
	}
	caller := snapshot.Caller{Session: sig.Session, Run: sig.Run, Principal: sig.Principal, Attributes: sig.Attributes}
	m := Message{Namespace: namespace, Caller: caller, Role: snapshot.RoleUser, Kind: KindMessage}
	if sig.Invoke != "" {
		m.Kind = KindArguments
	}
	if sig.Turns, err = d.screenTurns(ctx, namespace, caller, sig.Turns); err == nil {
		sig.Blocks, err = d.screen(ctx, m, sig.Blocks)
	}
	return err
}

// ScreenSeed screens the turns that a session starts from, for the host's first agent.
// A resolver has no caller to go by, so with one the hooks are those that all share.
func (h *Host) ScreenSeed(ctx context.Context, ref store.Ref, turns snapshot.List[snapshot.Turn]) (snapshot.List[snapshot.Turn], error) {
	d := h.own
	if len(h.members) > 0 && h.spec.Resolver == nil {
		d = h.members[0]
	}
	return d.screenTurns(ctx, ref.Namespace, snapshot.Caller{Session: ref.Name}, turns)
}

// screenText screens an answer, a reason or a completion, for each agent whose session will hold it.
func screenText(ctx context.Context, agents []*Definition, namespace string, caller snapshot.Caller, kind, text string) (string, error) {
	for _, d := range agents {
		blocks, err := d.screen(ctx, Message{Namespace: namespace, Caller: caller, Role: snapshot.RoleUser, Kind: kind}, snapshot.ListOf(snapshot.Text(text)))
		if err != nil {
			return "", err
		}
		text = snapshot.Turn{Blocks: blocks}.Text()
	}
	return text, nil
}

// ScreenFor screens a text that is about to be stored with a call, for the agent of that call.
func (h *Host) ScreenFor(ctx context.Context, j journal.Journal, call *snapshot.Call, by, kind, text string) (string, error) {
	input, err := j.Origin(ctx, call)
	if err != nil || text == "" {
		return text, err
	}
	d := h.own
	if h.drives() {
		if d, err = h.forRun(ctx, j.Ref.Namespace, &input, false); err != nil {
			return "", fmt.Errorf("%w: %w", driver.ErrStranded, err)
		}
	}
	caller := snapshot.Caller{Session: j.Ref.Name, Run: call.Run, Principal: by, Attributes: input.Attributes}
	return screenText(ctx, []*Definition{d}, j.Ref.Namespace, caller, kind, text)
}
