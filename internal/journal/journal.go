// Package journal keeps sessions in a [store.Backend]: it turns steps into
// commits and records, and records back into snapshots.
//
// A commit's body holds signals, which only replay reads. Its records hold the
// facts, which everything else reads. Nothing here calls Step.
package journal

import (
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Journal is one session's place in a store. Its methods read; they never
// lease, migrate or repair.
type Journal struct {
	Backend store.Backend
	Ref     store.Ref
}

// The keys of a session's records, and the prefixes of those that have many.
const (
	KeyHead       = "head"        // Head
	KeyLive       = "live"        // live
	KeyTurn       = "turn/"       // by id: snapshot.Turn
	KeyPath       = "path/"       // by depth: the id of that turn of the live branch
	KeyRun        = "run/"        // by id: snapshot.Run
	KeyNumber     = "number/"     // by number: the id of that run
	KeyInput      = "input/"      // by run: snapshot.Input
	KeyWaiting    = "waiting/"    // by run: the id of that run, while its input waits or is scheduled
	KeyCall       = "call/"       // by id: snapshot.Call
	KeyDetached   = "detached/"   // by id: snapshot.Detached
	KeyStep       = "step/"       // by the id of its call, and its number: snapshot.CallStep
	KeyLate       = "late/"       // by call: snapshot.LateResult
	KeyWhole      = "whole/"      // by call: snapshot.WholeResult
	KeyCheckpoint = "checkpoint/" // by id: snapshot.Checkpoint
	KeyReply      = "reply/"      // by number: the deltas that a commit added to the partial reply
	KeyBlob       = "blob/"       // by hash: a config, a file's data or a large result
	KeyPrior      = "key/"        // by hash of an idempotency key: signal.Prior
	KeyReceipt    = "receipt/"    // by mail id: Receipt
	KeyBase       = "base"        // what retention knows of the latest base commit
	keySummary    = "summary"     // summary

	// These are listed, so that they can be found across sessions.
	KeySession    = "session"    // the prefix of one key of every session; see index.go
	KeyActive     = "active"     // the id of the run under way
	KeyChild      = "child/"     // by hash of the parent's id: true
	KeyHeld       = "held/"      // by time asked and id: snapshot.Call
	KeyApproval   = "approval/"  // by state, time asked and id: the ID, Run and Hold of a call whose approval has ended
	keyBackground = "background" // true, while a detached call is unfinished
	KeyDue        = "due/"       // by the time at which the session needs an owner, zero for work under way: true
	keyCharge     = "usage/"     // by day, hash of the principal and id: Charge
)

// Key returns the key of the record with an id, which may hold any bytes.
func Key(prefix, id string) string { return prefix + url.PathEscape(id) }

// numbered returns a key that sorts by n.
func numbered[N ~int | ~int64](prefix string, n N) string {
	const zeros = "0000000000000000000"
	var buf [len(zeros)]byte
	digits := strconv.AppendInt(buf[:0], max(int64(n), 0), 10)
	return prefix + zeros[len(digits):] + string(digits)
}

func hashed(prefix, text string) string { return prefix + codec.Hash("key", text) }

// Head is the record that every commit writes.
type Head struct {
	Rules   int              `json:"rules,omitzero"` // of the commit; format 1 leaves it out, and means 1
	Session snapshot.Session `json:"session,omitzero"`
	Digest  string           `json:"digest,omitzero"` // of all steps so far
	Parts   int              `json:"parts,omitzero"`  // how many records the partial reply has

	Seq int64 // of the commit; zero if there is no such session
}

// live names the records that a snapshot is made of, beyond those that its
// session names. It is apart from Head because it seldom changes.
type live struct {
	Calls   []string `json:"calls,omitzero"`
	Waiting []string `json:"waiting,omitzero"` // the waiting inputs that format 1 wrote
	Queued  int      `json:"queued,omitzero"`  // how many records there are under KeyWaiting
	Change  int64    `json:"change,omitzero"`  // differs whenever those do

	Detached []string    `json:"detached,omitzero"`
	Steps    []stepCount `json:"steps,omitzero"`
}

// A stepCount says how many steps an unfinished call has.
type stepCount struct {
	Call  string `json:"call"`
	Steps int    `json:"steps"`
}

func (l *live) equal(m *live) bool {
	return slices.Equal(l.Calls, m.Calls) && len(l.Waiting) == len(m.Waiting) && l.Change == m.Change &&
		slices.Equal(l.Detached, m.Detached) && slices.Equal(l.Steps, m.Steps)
}

// stepKey returns the key of a step's record. Those of one call have the prefix stepsOf.
func stepKey(call string, number int) string { return numbered(stepsOf(call), number) }

func stepsOf(call string) string { return Key(KeyStep, call) + "/" }

// Head reads the session's head. If newer rules have written the session, it
// fails with a [*store.FormatError], and only the Seq can be trusted.
func (j Journal) Head(ctx context.Context) (Head, error) {
	records, err := j.get(ctx, KeyHead)
	if err != nil {
		return Head{}, err
	}
	head := Head{Seq: records[0].Seq}
	err = j.Decoder().Record(ctx, records[0], &head)
	return head, err
}

// Read decodes the record with a key into v, and reports whether there is one.
func (j Journal) Read(ctx context.Context, key string, v any) (bool, error) {
	records, err := j.get(ctx, key)
	if err != nil {
		return false, err
	}
	return records[0].Value != nil, j.Decoder().Record(ctx, records[0], v)
}

func (j Journal) missing(key string) error {
	return &store.DamageError{Ref: j.Ref, Place: "record " + key, Cause: "it is missing"}
}
