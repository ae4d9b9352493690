package replay

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/linediff"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// folded is what came of one commit. With an error, it has the steps that held.
type folded struct {
	seq   int64
	rules int
	floor bool   // the replay begins here, with after
	steps []Step // valid until the next commit
	after snapshot.Snapshot
}

// A folder steps through commits and holds them against the result.
type folder struct {
	decoder *journal.Decoder
	begun   bool
	state   snapshot.Snapshot
	digest  string
	number  int

	// These are reused from commit to commit.
	steps []Step
	facts journal.Facts
	buf   []byte
}

// fold iterates over what comes of each commit. An error comes last.
func fold(ctx context.Context, src source) iter.Seq2[folded, error] {
	return func(yield func(folded, error) bool) {
		f := folder{decoder: src.decoder}
		for c, err := range src.commits(ctx) {
			var result folded
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				result, err = f.commit(ctx, c)
			}
			if !yield(result, err) || err != nil {
				return
			}
		}
		if src.opens != nil {
			if err := src.opens(f.state); err != nil {
				yield(folded{}, err)
			}
		}
	}
}

func (f *folder) commit(ctx context.Context, c store.Commit) (folded, error) {
	body, err := f.decoder.Body(ctx, c)
	first := !f.begun
	f.begun = true
	switch {
	case body.Rules > fsm.Rules:
		// This comes before the error, since what newer rules wrote may not decode.
		return folded{}, &RulesError{Commit: c.Seq, Rules: body.Rules}
	case err != nil:
		return folded{}, err
	case body.Rules < 1:
		return folded{}, f.damage(c, "it is not a commit of a session")
	case first && len(body.Base) > 0:
		f.state, f.digest = body.Base[0], body.Digest
		return folded{seq: c.Seq, rules: body.Rules, floor: true, after: f.state}, nil
	case first && c.Seq != 1:
		return folded{}, f.damage(c, "the commits before it are gone, and it has no base to start from")
	}

	f.steps = f.steps[:0]
	f.facts.Reset()
	for _, recorded := range body.Steps {
		if recorded.Signal == nil {
			return folded{steps: f.steps}, f.damage(c, "a step has no signal")
		}
		if diff := f.step(c, body.Rules, recorded); diff != "" {
			return f.diverged(len(f.steps)-1, diff)
		}
	}
	key, diff := f.compare(ctx, c, false)
	switch {
	case f.digest != body.Digest && len(f.steps) > 0:
		if diff == "" {
			key, diff = f.compare(ctx, c, true)
		}
		if diff == "" {
			diff = "the facts are the same, but an effect of this commit has other details:\n" +
				linediff.Lines([]string{"digest " + body.Digest}, []string{"digest " + f.digest})
		}
		return f.diverged(f.writerOf(key), diff)
	case f.digest != body.Digest:
		return folded{}, f.damage(c, "its digest does not follow from the commit before")
	case diff != "":
		// The digest vouches for the replayed facts, so the fault is in the record.
		return folded{}, f.damage(c, disagreement(diff))
	case len(body.Base) > 0 && !body.Base[0].Equal(f.state):
		return folded{}, f.damage(c, disagreement("its base:\n"+snapshotDiff(body.Base[0], f.state)))
	}
	return folded{seq: c.Seq, rules: body.Rules, steps: f.steps, after: f.state}, nil
}

// step takes one step, and returns how its effects differ from those on record.
func (f *folder) step(c store.Commit, rules int, recorded journal.Step) string {
	next, effects := fsm.StepUnder(rules, f.state, recorded.Signal)
	f.number++
	f.steps = append(f.steps, Step{Number: f.number, Commit: c.Seq, CommitID: c.ID, Rules: rules, Signal: recorded.Signal, Snapshot: next, Effects: effects})
	f.state = next
	if emission, ok := recorded.Signal.(signal.Emission); ok {
		if _, ticket := next.Receiving(); ticket != emission.Ticket {
			return linediff.Lines([]string{fmt.Sprintf("receiving ticket=%d", emission.Ticket)}, []string{fmt.Sprintf("receiving ticket=%d", ticket)})
		}
		return ""
	}
	if !journal.Persists(effects) {
		now := "ignored"
		for _, e := range effects {
			if rejection, ok := e.(error); ok {
				now = "rejected: " + rejection.Error()
			}
		}
		return linediff.Lines(append([]string{"accepted"}, recorded.Effects...), []string{now})
	}
	f.digest = journal.Digest(f.digest, effects)
	f.facts.Add(effects)
	if diff := linediff.Lines(recorded.Effects, journal.Outline(effects)); diff != "" {
		return "effects:\n" + diff
	}
	return ""
}

// compare returns the key of the first of a commit's records that is not what
// its steps have made, and a diff. It looks at the head only if asked to, as
// that differs in its digest whenever anything does.
func (f *folder) compare(ctx context.Context, c store.Commit, head bool) (key, diff string) {
	if head {
		var stored journal.Head
		_ = f.decoder.Record(ctx, recordOf(c, journal.KeyHead), &stored) // one that is unreadable shows as empty
		return "", titled("the session", linediff.JSON(encode(nil, stored.Session), encode(nil, f.state.Session())))
	}
	at := 0
	for key, value := range f.facts.All() {
		// Records are usually in the order of the facts.
		for at < len(c.Records) && c.Records[at].Key != key {
			at++
		}
		var stored []byte
		if at < len(c.Records) {
			stored = c.Records[at].Value
		} else {
			stored, at = recordOf(c, key).Value, 0
		}
		if f.buf = encode(f.buf[:0], value); bytes.Equal(stored, f.buf) {
			continue
		}
		if stored == nil {
			stored = f.counterpart(c, key)
		}
		if diff := linediff.JSON(stored, f.buf); diff != "" {
			return key, titled("record "+key, diff)
		}
	}
	return "", ""
}

// counterpart returns a record of the same kind as key that the steps have not
// made. A turn's key is its hash, so a turn that differs has another.
func (f *folder) counterpart(c store.Commit, key string) []byte {
	kind, _, _ := strings.Cut(key, "/")
	for _, r := range c.Records {
		if strings.HasPrefix(r.Key, kind+"/") && f.facts.Value(r.Key) == nil {
			return r.Value
		}
	}
	return nil
}

// writerOf returns the index of the commit's last step that wrote a record, or
// failing that of its first step that wrote any.
func (f *folder) writerOf(key string) int {
	for i, step := range slices.Backward(f.steps) {
		var facts journal.Facts
		if facts.Add(step.Effects); facts.Value(key) != nil {
			return i
		}
	}
	return max(slices.IndexFunc(f.steps, func(s Step) bool { return journal.Persists(s.Effects) }), 0)
}

func (f *folder) diverged(at int, diff string) (folded, error) {
	step := f.steps[at]
	return folded{steps: f.steps[:at]}, &DivergenceError{Step: step.Number, Commit: step.Commit, Signal: step.Signal, Diff: diff}
}

func (f *folder) damage(c store.Commit, cause string) error {
	return &store.DamageError{Ref: f.decoder.Ref, Place: fmt.Sprintf("commit %d", c.Seq), Cause: cause}
}

func disagreement(diff string) string {
	return "what is stored (-) is not what the signals lead to (+):\n" + strings.TrimRight(diff, "\n")
}

func titled(title, diff string) string {
	if diff == "" {
		return ""
	}
	return title + ":\n" + diff
}

func recordOf(c store.Commit, key string) store.Record {
	if i := slices.IndexFunc(c.Records, func(r store.Record) bool { return r.Key == key }); i >= 0 {
		return c.Records[i]
	}
	return store.Record{}
}

// encode appends one of Pawl's own values as a journal holds it, which cannot fail.
func encode(b []byte, v any) []byte {
	b, _ = codec.Append(b, v, func(string, any) {})
	return b
}
