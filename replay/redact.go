package replay

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/linediff"
	"github.com/pawl/pawl/replay/internal/exportfile"
	"github.com/pawl/pawl/replay/internal/redact"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// ExportRedacted is like [Export], but replaces all content with stand-ins of
// the same length. They come from a random secret that is then forgotten, so no
// guess can be tried against them. Within the file, equal texts have equal
// stand-ins, and it replays with the same phases and effects.
//
// What still shows is lengths, times, usage, limits and settings; the ids of
// sessions, runs and calls; the names of models, declared tools, steps and policies;
// media types; and the structure of JSON, with true, false and null.
//
// The signals are stepped again, each under its own rules, so the session must
// replay.
func ExportRedacted(ctx context.Context, w io.Writer, backend store.Backend, ref store.Ref) error {
	redactor := redact.New()
	return exportFamily(ctx, exportfile.NewWriter(w, true), journal.Journal{Backend: backend, Ref: ref},
		func(ctx context.Context, w *exportfile.Writer, j journal.Journal) error {
			rw := rewriter{Redactor: redactor, out: w, writer: journal.NewWriter(journal.State{}, fsm.Rules)}
			return rw.session(ctx, j)
		})
}

// A rewriter makes a new journal from the stand-ins of one session's signals.
type rewriter struct {
	*redact.Redactor
	out    *exportfile.Writer
	writer *journal.Writer
	state  snapshot.Snapshot

	// A block's stand-in depends on all its text, so commits wait here until
	// their reply is over. Texts has what is left of each block's stand-in.
	waiting []folded
	texts   map[blockKey]string
}

type blockKey struct {
	ticket snapshot.Ticket
	index  int
	kind   snapshot.BlockType
}

func (rw *rewriter) session(ctx context.Context, j journal.Journal) error {
	// The old records are read before the commits, as in copySession.
	floor, err := rw.carry(ctx, j)
	if err != nil {
		return err
	}
	for commit, err := range fold(ctx, newStoreSource(j.Backend, j.Ref)) {
		if err != nil {
			return err
		}
		if commit.floor && commit.seq != floor {
			return errTrimmed
		}
		commit.steps = slices.Clone(commit.steps)
		if rw.waiting = append(rw.waiting, commit); commit.after.Reply().Offset() == 0 {
			if err := rw.flush(); err != nil {
				return err
			}
		}
	}
	return rw.flush()
}

func (rw *rewriter) flush() error {
	rw.hideReplies()
	for _, commit := range rw.waiting {
		rw.writer.SetRules(commit.rules)
		if commit.floor {
			rw.state = rw.base(commit.after)
			rw.writer.Base()
		}
		for _, step := range commit.steps {
			if err := rw.step(step); err != nil {
				return err
			}
		}
		if c := rw.writer.Take(rw.state); c != nil {
			body, records := c.Encode()
			if err := rw.out.Commit(store.Commit{Seq: c.Seq, ID: c.ID, Body: body, Records: records}); err != nil {
				return err
			}
		}
	}
	rw.waiting = nil
	return nil
}

// hideReplies makes the stand-in of each block that the waiting commits stream.
func (rw *rewriter) hideReplies() {
	pieces := map[blockKey][]string{}
	add := func(ticket snapshot.Ticket, d snapshot.Delta) {
		key := blockKey{ticket, d.Index, d.Block.Type}
		pieces[key] = append(pieces[key], d.Block.Text)
	}
	for _, commit := range rw.waiting {
		if _, ticket := commit.after.Receiving(); commit.floor {
			for _, delta := range commit.after.Reply().Since(0) {
				add(ticket, delta)
			}
		}
		for _, step := range commit.steps {
			if e, ok := step.Signal.(signal.Emission); ok {
				add(e.Ticket, e.Delta)
			}
		}
	}
	rw.texts = make(map[blockKey]string, len(pieces))
	for key, texts := range pieces {
		rw.texts[key] = rw.Text(strings.Join(texts, ""))
	}
}

// delta returns a delta with its share of its block's stand-in.
func (rw *rewriter) delta(ticket snapshot.Ticket, d snapshot.Delta) snapshot.Delta {
	key, n := blockKey{ticket, d.Index, d.Block.Type}, len(d.Block.Text)
	d.Block.Text = ""
	d = redact.Value(rw.Redactor, d)
	d.Block.Text, rw.texts[key] = rw.texts[key][:n], rw.texts[key][n:]
	return d
}

func (rw *rewriter) step(original Step) error {
	var sig signal.Signal
	if e, ok := original.Signal.(signal.Emission); ok {
		sig = signal.Emission{Ticket: e.Ticket, Delta: rw.delta(e.Ticket, e.Delta)}
	} else {
		sig = redact.Value(rw.Redactor, original.Signal)
	}
	next, effects := fsm.StepUnder(original.Rules, rw.state, sig)
	if diff := linediff.Lines(shape(original.Snapshot, original.Effects), shape(next, effects)); diff != "" {
		return fmt.Errorf("replay: cannot redact step %d (%s), as it goes another way without its content:\n%s", original.Number, signal.Name(sig), diff)
	}
	for i, e := range effects {
		if now, ok := e.(effect.Persist); ok {
			was, _ := original.Effects[i].(effect.Persist)
			rw.Learn(was, now)
		}
	}
	rw.writer.Record(rw.state, sig, next, effects)
	rw.state = next
	return nil
}

// shape is what redaction must not change about a step.
func shape(s snapshot.Snapshot, effects []effect.Effect) []string {
	lines := append(journal.Outline(effects), string(s.Phase()))
	for _, e := range effects {
		lines = append(lines, effect.Name(e))
	}
	return lines
}
