package replay_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// redacted returns a redacted export, and a store that has imported it.
func redacted(t failer, w *scribe) ([]byte, store.Backend) {
	t.Helper()
	var b bytes.Buffer
	check(t, replay.ExportRedacted(ctx, &b, w.backend, w.ref))
	to := inmem.New()
	_, err := replay.Import(ctx, bytes.NewReader(b.Bytes()), to, "")
	check(t, err)
	return b.Bytes(), to
}

func shapes(steps []replay.Step) (lines []string) {
	for _, step := range steps {
		s := step.Snapshot
		line := fmt.Sprint(signal.Name(step.Signal), s.Phase(), s.Run().Reason, s.Run().Error.Kind, s.Run().Usage, fsm.Estimate(s), journal.Outline(step.Effects))
		for _, e := range step.Effects {
			line += " " + effect.Name(e)
		}
		lines = append(lines, line)
	}
	return lines
}

func transcriptOf(t failer, backend store.Backend) (turns []snapshot.Turn) {
	j := journal.Journal{Backend: backend, Ref: ref}
	head, err := j.Head(ctx)
	check(t, err)
	for turn, err := range j.Transcript(ctx, head, 0) {
		check(t, err)
		turns = append(turns, turn)
	}
	return turns
}

func TestRedactedSessionGoesTheSameWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := generated(t)
		_, to := redacted(t, w)
		w.disarm()
		if diff := cmp.Diff(shapes(collect(t, w.recording())), shapes(collect(t, replay.Stored(to, ref)))); diff != "" {
			t.Fatalf("the steps differ:\n%s", diff)
		}
		was, now := transcriptOf(t, w.backend), transcriptOf(t, to)
		for i, turn := range now {
			if turn.ID != turn.Hash() || turn.Tokens() != was[i].Tokens() {
				t.Fatalf("turn %d is %+v, and was %+v", i, turn, was[i])
			}
		}
	})
}

// A secret is put at the start of each of these fields, wherever it occurs.
var contentFields = regexp.MustCompile(`"(text|system|description|principal|by|key|summary|notes|message|question|problem|provider_id|request_id|url)":"`)

func (p plot) with(secret string) plot {
	p.signals = slices.Clone(p.signals)
	for i, sig := range p.signals {
		p.signals[i] = withSecret(sig, secret)
	}
	return p
}

func withSecret(sig signal.Signal, secret string) signal.Signal {
	switch s := sig.(type) {
	case signal.Rebase:
		if s.Base > 0 {
			return signal.Tick{} // its parent is a turn without secrets, which this session lacks
		}
	case signal.Submit:
		s.Metadata = snapshot.MetadataOf(map[string]string{secret: secret})
		s.Attributes = s.Metadata
		sig = s
	case signal.Emission:
		if s.Delta.Block.Type == snapshot.BlockToolCall && json.Valid([]byte(s.Delta.Block.Text)) {
			s.Delta.Block.Text = `{"` + secret + `":["` + secret + `"]}`
			return s
		}
	}
	data, _ := signal.Marshal(sig)
	sig, _ = signal.Unmarshal(contentFields.ReplaceAll(data, []byte("${0}"+secret)))
	return sig
}

var hashes = regexp.MustCompile(`[0-9a-f]{64}`)

func TestRedactionLeaksNoContentAndNoHashOfIt(t *testing.T) {
	const secret = "SECRET"
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlot(t)
		w := p.with(secret).write(t)
		plain := exported(t, w)
		if !bytes.Contains(plain, []byte(secret)) {
			t.Skip("no secret was accepted")
		}
		hidden, _ := redacted(t, w)
		if at := bytes.Index(hidden, []byte(secret)); at >= 0 {
			t.Fatalf("leaked: %s", hidden[max(at-200, 0):at+len(secret)])
		}
		// A hash that changes with the secret would let a guess be tried.
		telling := map[string]bool{}
		for _, hash := range hashes.FindAll(plain, -1) {
			telling[string(hash)] = true
		}
		for _, hash := range hashes.FindAll(exported(t, p.with("PUBLIC").write(t)), -1) {
			delete(telling, string(hash))
		}
		if len(telling) == 0 {
			t.Fatalf("no hash depends on the secret")
		}
		for _, hash := range hashes.FindAll(hidden, -1) {
			if telling[string(hash)] {
				t.Fatalf("the hash %s is in both exports", hash)
			}
		}
	})
}

func TestStandInsAreConsistentWithinAFileOnly(t *testing.T) {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Trondheim", weatherConfig)
	_, ticket := w.s.Receiving()
	for _, piece := range []string{`{"city":"Tron`, `dheim","days":1`, `2,"exact":tr`, `ue}`} {
		w.step(signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: call("weather", piece)}})
		w.commit()
	}
	w.reply()

	_, one := redacted(t, w)
	_, two := redacted(t, w)
	turns := transcriptOf(t, one)
	city, asked := turns[0].Text(), turns[1].Blocks.At(0)
	if !regexp.MustCompile(`^\{"[a-z]{4}":"`+city+`","[a-z]{4}":[1-9][0-9],"[a-z]{5}":true\}$`).MatchString(asked.Text) || asked.Name != "weather" {
		t.Errorf("the city is %q, and the call %+v", city, asked)
	}
	if other := transcriptOf(t, two)[0].Text(); other == city || strings.Contains(city, "ondheim") {
		t.Errorf("two exports have the stand-ins %q and %q", city, other)
	}
}

func TestRedactionIncludesSubAgents(t *testing.T) {
	hidden, to := redacted(t, family(t, inmem.New()))
	if got := sessionsOf(t, to); len(got) != 3 || bytes.Contains(hidden, []byte("Oslo")) {
		t.Errorf("the export has %v:\n%s", got, hidden)
	}
}
