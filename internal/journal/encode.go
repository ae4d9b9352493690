package journal

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/frozen"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An entry is a record before it is encoded. A nil value deletes it.
type entry struct {
	key    string
	value  any
	listed bool
}

// entries are the records of one commit. The last value of each key counts.
type entries struct {
	list []entry
	at   map[string]int
}

const usualEntries = 8

func (es *entries) put(key string, value any) { es.add(entry{key: key, value: value}) }

func (es *entries) add(e entry) {
	if i, ok := es.at[e.key]; ok {
		es.list[i] = e
		return
	}
	es.at[e.key] = len(es.list)
	es.list = append(es.list, e)
}

// encode returns the body and records of the next commit.
func (ch *chain) encode(b *batch) ([]byte, []store.Record) {
	es := entries{list: make([]entry, 0, usualEntries), at: make(map[string]int, usualEntries)}
	body := Body{Rules: ch.rules}
	before, after := ch.state, ch.state
	was := ch.queue.live(before)
	for _, s := range b.steps {
		if g := s.gain; g != nil {
			for _, delta := range g.reply.Since(g.since) {
				body.Steps = append(body.Steps, Step{Signal: signal.Emission{Ticket: g.ticket, Delta: delta}})
				if ch.step != nil {
					after = after.Fold(delta)
				}
			}
			continue
		}
		t := s.taken
		if ch.step != nil {
			t = &taken{before: after}
			after, t.effects = ch.step(after, s.signal)
		}
		body.Steps = append(body.Steps, Step{Signal: s.signal, Effects: Outline(t.effects)})
		ch.digest = Digest(ch.digest, t.effects)
		for _, e := range t.effects {
			if persist, ok := e.(effect.Persist); ok {
				es.facts(&persist.Facts)
				for input := range persist.Facts.Inputs.All() {
					ch.queue.update(&es, &input)
				}
				if ch.index.on {
					ch.index.step(&es, t.before, &persist.Facts)
					ch.index.account(&es, t.before, s.signal, &persist.Facts, ch.digest)
				}
			}
		}
	}
	if ch.step == nil {
		after = *b.after
	}
	ch.state = after
	if body.Digest = ch.digest; b.base {
		body.Base = []snapshot.Snapshot{after}
		for input := range after.Waiting() { // a journal may begin with its base
			ch.queue.update(&es, &input)
		}
		for input := range after.Scheduled() {
			ch.queue.update(&es, &input)
		}
	}
	if now := ch.queue.live(after); !now.equal(&was) {
		es.put(KeyLive, &now)
	}
	ch.parts = es.reply(before, after, ch.parts)
	es.put(KeyHead, &Head{Rules: ch.rules, Session: after.Session(), Digest: ch.digest, Parts: ch.parts})
	es.listings(before, after, !ch.begun && len(b.steps) > 0)
	ch.index.commit(&es, before, after)
	ch.begun = ch.begun || len(b.steps) > 0
	for _, e := range b.extra {
		es.add(e)
	}

	records := make([]store.Record, 0, len(es.list))
	keep := func(hash string, value any) {
		if ch.blobs == nil {
			ch.blobs = map[string]bool{}
		}
		if !ch.blobs[hash] {
			ch.blobs[hash] = true
			records = append(records, store.Record{Key: KeyBlob + hash, Value: mustEncode(value, nil)})
		}
	}
	for _, e := range es.list {
		record := store.Record{Key: e.key}
		if e.value != nil {
			record.Value, record.Listed = mustEncode(e.value, keep), e.listed
		}
		records = append(records, record)
	}
	data := mustEncode(&body, keep)
	return data, records
}

// mustEncode encodes one of Pawl's own types, which cannot fail.
func mustEncode(v any, keep func(hash string, value any)) []byte {
	room := rooms.Get().(*[roomBytes]byte) //nolint:forcetypeassert // nothing else is stored
	defer rooms.Put(room)
	data, err := codec.Append(room[:0], v, keep)
	if err != nil {
		panic("journal: " + err.Error())
	}
	if cap(data) > roomBytes {
		return data // it has outgrown the room
	}
	return slices.Clone(data)
}

// Most values are encoded in a room and copied once, which costs less than growing into their size.
const roomBytes = 16 << 10

var rooms = sync.Pool{New: func() any { return new([roomBytes]byte) }}

// each iterates over a list without copying its values, which must not be changed.
func each[T any](list snapshot.List[T]) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		values := frozen.Values(frozen.List[T](list))
		for i := 0; i < len(values) && yield(&values[i]); {
			i++
		}
	}
}

func (es *entries) facts(f *snapshot.Facts) {
	for input := range each(f.Inputs) {
		es.put(Key(KeyInput, input.Run), input)
		if input.Key != "" {
			es.put(hashed(KeyPrior, input.Key), &signal.Prior{Run: input.Run, Digest: input.Digest})
		}
	}
	for turn := range each(f.Turns) {
		es.put(Key(KeyTurn, turn.ID), turn)
		es.put(numbered(KeyPath, turn.Depth), turn.ID)
	}
	for call := range each(f.Calls) {
		es.put(Key(KeyCall, call.ID), call)
	}
	for x := range each(f.Detached) {
		es.put(Key(KeyDetached, x.Call.ID), x)
	}
	for step := range each(f.Steps) {
		call, _, _ := strings.Cut(step.Call.ID, ":")
		es.put(stepKey(call, step.Number), step)
	}
	for late := range each(f.Late) {
		es.put(Key(KeyLate, late.Call), late)
	}
	for whole := range each(f.Whole) {
		es.put(Key(KeyWhole, whole.Call), whole)
	}
	for checkpoint := range each(f.Checkpoints) {
		es.put(Key(KeyCheckpoint, checkpoint.ID), checkpoint)
	}
	for run := range each(f.Runs) {
		es.put(Key(KeyRun, run.ID), run)
		if slices.ContainsFunc(f.Inputs.Slice(), func(in snapshot.Input) bool { return in.Run == run.ID }) {
			es.put(numbered(KeyNumber, run.Number), run.ID)
		}
	}
}

// reply saves what the partial reply has gained, and drops one that is over.
// It takes and returns the number of its records.
func (es *entries) reply(before, after snapshot.Snapshot, parts int) int {
	_, was := before.Receiving()
	_, now := after.Receiving()
	offset := before.Reply().Offset()
	if was != now {
		for i := range parts {
			es.put(numbered(KeyReply, i), nil)
		}
		parts, offset = 0, 0
	}
	if after.Reply().Offset() > offset {
		es.put(numbered(KeyReply, parts), after.Reply().Since(offset))
		parts++
	}
	return parts
}

// listings brings the listed records in line with the snapshot. An import
// leaves out the record that makes a session due, so each writer renews it.
func (es *entries) listings(before, after snapshot.Snapshot, renewDue bool) {
	was, now := listingsOf(before), listingsOf(after)
	stale := make(map[string]entry, len(was))
	for _, e := range was {
		stale[e.key] = e
	}
	for _, e := range now {
		if old, ok := stale[e.key]; !ok || e.key == KeyActive && old.value != e.value || renewDue && e.key == dueKey(after) {
			es.add(e)
		}
		delete(stale, e.key)
	}
	for _, e := range was {
		if _, ok := stale[e.key]; ok {
			es.put(e.key, nil)
		}
	}
}

func listingsOf(s snapshot.Snapshot) []entry {
	session := s.Session()
	if session.Version == 0 {
		return nil
	}
	var list []entry
	if s.Phase().Active() {
		list = append(list, entry{KeyActive, session.Run, true})
	}
	if session.Parent.Session != "" {
		// A child is woken, and its calls are decided, through its parent.
		list = append(list, entry{hashed(KeyChild, session.Parent.Session), true, true})
		if len(s.ChildrenToAbort()) > 0 {
			list = append(list, entry{dueKey(s), true, true})
		}
		return list
	}
	for call := range s.Pending() {
		list = append(list, entry{Key(numbered(KeyHeld, call.Hold.AskedAt)+"/"+string(call.Hold.Kind)+"/", call.ID), &call, true})
	}
	if hasBackground(s) {
		list = append(list, entry{keyBackground, true, true})
	}
	if key := dueKey(s); key != "" {
		list = append(list, entry{key, true, true})
	}
	return list
}

func dueKey(s snapshot.Snapshot) string {
	switch at := s.Session().WakeAt; {
	case len(s.Tickets()) > 0 || len(s.ChildrenToAbort()) > 0:
		return numbered(KeyDue, 0)
	case at != 0:
		return numbered(KeyDue, at)
	default:
		return ""
	}
}
