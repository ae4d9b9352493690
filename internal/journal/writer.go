package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Writer gathers a session's steps into commits. It is not safe for
// concurrent use, but its commits are. Once an append has failed, the writer
// is ahead of the store and must be thrown away.
type Writer struct {
	chain    *chain
	salt     string // makes commit ids unique to this writer
	seq      int64
	commitID string
	offset   int // of the reply, as far as steps cover it
	open     *Commit
}

// A chain is what each commit's encoding takes over from the one before.
// Commits are encoded in order, but only once one of them is asked for.
type chain struct {
	mu          sync.Mutex
	first, last *Commit // not yet encoded
	rules       int
	step        StepFunc          // if set, commits hold only their signals
	state       snapshot.Snapshot // as of the last commit encoded
	digest      string
	parts       int             // see Head
	blobs       map[string]bool // known to be stored
	begun       bool            // this writer has encoded a commit
	index       index
	queue       queue
}

// NewWriter returns a writer that continues from a state, which is the zero
// State for a new session. Rules is the version of Step.
func NewWriter(from State, rules int) *Writer {
	from.queue.runs = maps.Clone(from.queue.runs)
	return &Writer{
		chain: &chain{
			rules: rules, state: from.Snapshot, digest: from.Head.Digest, parts: from.Head.Parts, blobs: from.blobs,
			index: indexOf(from), queue: from.queue,
		},
		salt: rand.Text()[:12] + "-", seq: from.Head.Seq, offset: from.Snapshot.Reply().Offset(),
	}
}

// SetRules names the rules of the commits that are encoded from now on. It is
// for writing a journal again, whose commits may each have rules of their own.
func (w *Writer) SetRules(rules int) {
	w.chain.mu.Lock()
	defer w.chain.mu.Unlock()
	w.chain.rules = rules
}

// A StepFunc is fsm.Step.
type StepFunc func(snapshot.Snapshot, signal.Signal) (snapshot.Snapshot, []effect.Effect)

// NewLeanWriter is NewWriter for a store that may never encode its commits.
// They keep only their signals, which are a small part of a step, and are
// stepped again if they are encoded.
func NewLeanWriter(from State, rules int, step StepFunc) *Writer {
	w := NewWriter(from, rules)
	w.chain.step = step
	return w
}

// Follows reports whether the last commit under a new lease is this writer's
// last, so that it can go on without opening the session again.
func (w *Writer) Follows(lease store.Lease) bool {
	return w.seq == lease.Seq && w.commitID == lease.CommitID
}

// SameWriter reports whether one writer made the commits with these ids.
func SameWriter(a, b string) bool {
	saltA, _, _ := strings.Cut(a, "-")
	saltB, _, _ := strings.Cut(b, "-")
	return saltA == saltB
}

// A Commit is steps on their way into a store. It is a [store.Content].
type Commit struct {
	Seq      int64
	ID       string
	Consumes []string

	chain   *chain
	next    *Commit
	batch   batch // zero once encoded
	encoded *encoded
}

type encoded struct {
	body    []byte
	records []store.Record
}

// A batch is what a commit is encoded from.
type batch struct {
	steps []step
	after *snapshot.Snapshot // nil if the writer is lean
	extra []entry
	base  bool
}

// A step is a signal and its effects, or else the deltas that a reply gained
// since an offset.
type step struct {
	signal signal.Signal
	taken  *taken // nil if the writer is lean
	gain   *gain
}

// taken is the snapshot that a signal was stepped from, and the effects.
type taken struct {
	before  snapshot.Snapshot
	effects []effect.Effect
}

type gain struct {
	ticket snapshot.Ticket
	reply  snapshot.Reply
	since  int
}

func (w *Writer) batch() *batch {
	if w.open == nil {
		w.open = &Commit{chain: w.chain}
	}
	return &w.open.batch
}

// Record adds a step to the next commit, if it [Persists]. Emissions need not
// be recorded: the writer finds them in the snapshots.
func (w *Writer) Record(before snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect) {
	if !Persists(effects) {
		return
	}
	w.recordReply(before)
	s := step{signal: sig}
	if w.chain.step == nil {
		s.taken = &taken{before, slices.Clone(effects)} // cloned so that the caller's need not be on the heap
	}
	b := w.batch()
	if b.steps == nil {
		b.steps = make([]step, 0, 2) // most commits end one piece of work and begin the next
	}
	b.steps = append(b.steps, s)
	w.offset = after.Reply().Offset()
}

func (w *Writer) recordReply(s snapshot.Snapshot) {
	if reply := s.Reply(); reply.Offset() > w.offset {
		_, ticket := s.Receiving()
		b := w.batch()
		b.steps = append(slices.Grow(b.steps, 3), step{gain: &gain{ticket, reply, w.offset}})
		w.offset = reply.Offset()
	}
}

// Put adds a record to the next commit. A nil value deletes it.
func (w *Writer) Put(key string, value any) {
	b := w.batch()
	b.extra = append(b.extra, entry{key: key, value: value})
}

// PutListed is Put for a record that can be found across sessions.
func (w *Writer) PutListed(key string, value any) {
	b := w.batch()
	b.extra = append(b.extra, entry{key, value, true})
}

// Consume has the next commit remove mail, and leave a receipt for its sender.
func (w *Writer) Consume(mail string, receipt Receipt) {
	w.Put(KeyReceipt+mail, &receipt)
	w.open.Consumes = append(w.open.Consumes, mail)
}

// Base has the next commit hold the whole state; see [Body]. It must be the
// only thing in that commit but for records that are Put.
func (w *Writer) Base() { w.batch().base = true }

// Flush has there be a next commit, even if nothing else is added to it.
func (w *Writer) Flush() { w.batch() }

// Pending reports whether anything but deltas waits to be taken.
func (w *Writer) Pending() bool { return w.open != nil }

// Take returns the commit that brings the journal up to now, which is the
// snapshot after the last step or emission. It is nil if nothing is new.
func (w *Writer) Take(now snapshot.Snapshot) *Commit {
	w.recordReply(now)
	c := w.open
	if c == nil {
		return nil
	}
	w.seq++
	w.open, w.commitID = nil, string(strconv.AppendInt(append(make([]byte, 0, 32), w.salt...), w.seq, 10))
	c.Seq, c.ID = w.seq, w.commitID
	if w.chain.step == nil {
		c.batch.after = new(now)
	}

	w.chain.mu.Lock()
	defer w.chain.mu.Unlock()
	if w.chain.first == nil {
		w.chain.first = c
	} else {
		w.chain.last.next = c
	}
	w.chain.last = c
	return c
}

// Encode returns the commit's body and records.
func (c *Commit) Encode() ([]byte, []store.Record) {
	ch := c.chain
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for c.encoded == nil {
		first := ch.first
		body, records := ch.encode(&first.batch)
		first.encoded = &encoded{body, records}
		ch.first, first.batch, first.next = first.next, batch{}, nil
	}
	if ch.first == nil {
		ch.last = nil
	}
	return c.encoded.body, c.encoded.records
}

// Request returns the request that appends the commit.
func (c *Commit) Request(lease store.Lease) store.AppendRequest {
	return store.AppendRequest{Lease: lease, Seq: c.Seq, ID: c.ID, Consumes: c.Consumes, Content: c}
}

// ErrUnsure marks the error of an append that may have been stored even so.
var ErrUnsure = errors.New("the last commit may or may not be stored")

// appendPauses are the waits between the tries of one append.
var appendPauses = [...]time.Duration{10 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond, 1500 * time.Millisecond}

// Append appends the commit. It tries again for about two seconds after an
// error that may pass, which is safe because appends are idempotent.
func (c *Commit) Append(ctx context.Context, backend store.Backend, lease store.Lease) error {
	for try := 0; ; try++ {
		err := backend.Append(ctx, c.Request(lease))
		_, migrated := errors.AsType[*store.FormatError](err)
		final := migrated || errors.Is(err, store.ErrFenced) || errors.Is(err, store.ErrSequence) || errors.Is(err, store.ErrClosed)
		switch {
		case err == nil || final && try == 0:
			return err
		case final || try == len(appendPauses) || Pause(ctx, appendPauses[try]) != nil:
			return Unsure(err)
		}
	}
}

// Unsure returns an error that reads as err does, and matches [ErrUnsure] too.
func Unsure(err error) error { return unsureError{err} }

type unsureError struct{ error }

func (e unsureError) Unwrap() []error { return []error{e.error, ErrUnsure} }

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
