package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/internal/version"
)

// Format is the newest version of the stored format. Back ends write it beside
// what they store and refuse a greater one with a [*FormatError]. They read a
// store of an older format as it is, and migrate it at their first write.
const Format = 2

// A Backend keeps journals. It leases, appends, reads and indexes, and knows
// nothing of what the bytes mean. Package storetest checks every rule below.
//
// A journal is a sequence of commits. Each commit has a body, and sets or
// deletes records; the latest value of each record can be read by its key.
//
// All methods are safe for concurrent use. Each read sees whole commits only,
// and all that were acknowledged before it began. Reads never lease, migrate
// or repair, and a journal that does not exist reads as empty. Damage is a
// [*DamageError], never skipped. Callers do not modify the bytes that they
// pass in or get back.
type Backend interface {
	// Info describes the store.
	Info() Info

	// Acquire makes the caller the journal's one writer, under an epoch greater
	// than any that could still be in use. It fails with ErrLeased while another
	// lease is live, even one from the same Backend. The back end keeps a lease
	// live until it is released or its process dies or stalls. A journal that
	// is released with no commit and no mail leaves nothing behind.
	Acquire(ctx context.Context, req AcquireRequest) (Lease, error)

	// Release ends a lease. Unless forced, it fails with ErrMail if there is
	// mail, atomically with respect to Post: mail is either seen here, or its
	// sender can then Acquire. Releasing a stale lease does nothing.
	Release(ctx context.Context, req ReleaseRequest) error

	// Append adds a commit and removes the mail that it consumes, atomically,
	// and returns once that is durable. It fails with ErrFenced if the lease is
	// stale, and with ErrSequence unless Seq is one more than the last. If the
	// last commit has this Seq and ID, it succeeds and does nothing.
	Append(ctx context.Context, req AppendRequest) error

	// Commits returns commits in order, as they were appended. It may return
	// fewer than the limit to bound its memory, but none only at the end.
	Commits(ctx context.Context, req CommitsRequest) ([]Commit, error)

	// Get returns one record for each key, in order and as of one commit. A
	// record that does not exist has a nil Value.
	Get(ctx context.Context, req GetRequest) ([]Record, error)

	// Scan returns one journal's records in byte order of key.
	Scan(ctx context.Context, req ScanRequest) ([]Record, error)

	// List returns the listed records of many journals, in byte order of key,
	// then namespace, then name. With a [*DamageError] it may still return the
	// page, whole but for the journals that are damaged.
	List(ctx context.Context, req ListRequest) ([]Listing, error)

	// Post durably adds mail for a journal's writer. It needs no lease. Mail
	// whose ID is already waiting is ignored.
	Post(ctx context.Context, ref Ref, mail Mail) error

	// Inbox returns a journal's mail, oldest first.
	Inbox(ctx context.Context, ref Ref) ([]Mail, error)

	// Inboxes returns the journals that have mail, in all namespaces. Writers
	// call it several times a second, so it must be cheap when there are none.
	Inboxes(ctx context.Context) ([]Ref, error)

	// Trim drops the commits before req.Floor, which is at most the last one,
	// and the space that they take. The latest value of each record stays, with
	// its Seq. It fails with ErrFenced if the lease is stale, and with
	// ErrSequence if the floor is past the last commit.
	Trim(ctx context.Context, req TrimRequest) error

	// Delete removes the journal with its records and mail, and ends the lease.
	// It fails with ErrFenced if the lease is stale.
	Delete(ctx context.Context, lease Lease) error

	// Close ends the leases that are still held and frees what the back end
	// opened itself. Later calls fail with ErrClosed, except Info, and Release
	// and Close, which do nothing.
	Close() error
}

// A Bus is a [Backend] that also passes short messages between the processes
// that share it. Messages are not stored, so listeners catch up from the journal.
type Bus interface {
	// Notify sends a payload of fewer than [MaxPayload] bytes, of any kind, to
	// every listener, those of this process included. A payload is delivered
	// after those whose Notify had returned before it was sent.
	Notify(ctx context.Context, ref Ref, payload []byte) error

	// Listen calls deliver with the notices of all journals, one at a time,
	// until ctx ends or the back end is closed, and returns which it was. It
	// reconnects by itself. Each time that it starts to hear, the first time
	// too, it delivers a notice with only Missed set.
	Listen(ctx context.Context, deliver func(Notice)) error
}

// MaxPayload bounds the payload of [Bus.Notify], in bytes.
const MaxPayload = 7000

// A Notice is what [Bus.Listen] delivers.
type Notice struct {
	Ref     Ref
	Payload []byte
	Missed  bool // notices of any journal may have been lost before this one
}

// A Tracker is a [Backend] that can tell which journals have changed, at a cost
// that does not depend on how many have not. Without it, a consumer reads the
// head of every session each time that it looks.
type Tracker interface {
	// Changed names, in byte order, each journal of a namespace that has gained a
	// commit since the call that returned req.After, or all of them if it does not
	// know that position. It may name others too, and deleted ones, but a caller
	// that goes on from each new position soon gets at most one while nothing is
	// written. A position is good for any back end on the same store.
	Changed(ctx context.Context, req ChangedRequest) (Changed, error)
}

// ChangedRequest is the argument of [Tracker.Changed].
type ChangedRequest struct {
	Namespace string

	// After is a [Changed.Position] from the same namespace, or empty.
	After string
}

// Changed is the result of [Tracker.Changed].
type Changed struct {
	Names []string

	// Position says where the next call goes on from. It is printable ASCII.
	Position string
}

// Info describes a store.
type Info struct {
	ID      string // the same whenever this store is opened, and for no other; it may change until the first Acquire or Post
	Durable bool   // it outlives the process
}

// A Ref names a journal. Both parts are up to 255 bytes of any kind, and case
// matters. The namespace may be empty.
type Ref struct {
	Namespace string
	Name      string
}

// A Lease is the right to write a journal.
type Lease struct {
	Ref   Ref
	Epoch int64

	// Seq and CommitID are those of the last commit at the time it was acquired.
	Seq      int64
	CommitID string
}

// AcquireRequest is the argument of [Backend.Acquire].
type AcquireRequest struct {
	Ref Ref

	// Steal takes over a live lease, for callers that know its holder to be
	// gone. A back end that notices dead holders by itself may ignore it.
	Steal bool

	// ToDelete says that the lease will only be released or given to Delete. A back
	// end that refuses to lease a damaged journal should grant such a lease even so.
	ToDelete bool
}

// ReleaseRequest is the argument of [Backend.Release].
type ReleaseRequest struct {
	Lease Lease
	Force bool // even over mail
}

// AppendRequest is the argument of [Backend.Append].
type AppendRequest struct {
	Lease    Lease
	Seq      int64    // from 1
	ID       string   // printable ASCII, unique to this commit
	Consumes []string // ids of mail
	Content  Content
}

// Content is a commit's body and records, encoded on demand. A back end that
// keeps it in memory can put that off until something is read.
type Content interface {
	// Encode always returns the same. The body is compact JSON in UTF-8, and no
	// two records have the same key.
	Encode() (body []byte, records []Record)
}

// A Commit is one entry of a journal. It is its own [Content].
type Commit struct {
	Seq     int64
	ID      string
	Body    []byte
	Records []Record
}

// Encode returns the commit's body and records.
func (c Commit) Encode() ([]byte, []Record) { return c.Body, c.Records }

// A Record is a keyed value in a journal.
type Record struct {
	Key    string // 1 to 512 bytes of printable ASCII
	Value  []byte // compact JSON in UTF-8, returned byte for byte; nil deletes the record
	Listed bool   // List finds it
	Seq    int64  // of the commit that wrote it; set by reads and ignored by Append
}

// CommitsRequest is the argument of [Backend.Commits].
type CommitsRequest struct {
	Ref   Ref
	After int64 // a Seq; if that was trimmed, the result starts at the floor
	Limit int   // at least 1
}

// GetRequest is the argument of [Backend.Get].
type GetRequest struct {
	Ref  Ref
	Keys []string
}

// ScanRequest is the argument of [Backend.Scan].
type ScanRequest struct {
	Ref    Ref
	Prefix string
	After  string // only greater keys
	Limit  int    // at least 1; a shorter result is the last
}

// ListRequest is the argument of [Backend.List].
type ListRequest struct {
	Namespace     string
	AllNamespaces bool
	Prefix        string
	AfterKey      string // with AfterRef, the last listing of the page before
	AfterRef      Ref
	Limit         int // at least 1; a shorter result is the last
}

// A Listing is a listed record and its journal.
type Listing struct {
	Ref    Ref
	Record Record
}

// Mail is a message for a journal's writer.
type Mail struct {
	ID   string // up to 128 ASCII letters, digits, '-' and '_'
	Body []byte // compact JSON in UTF-8
}

// TrimRequest is the argument of [Backend.Trim].
type TrimRequest struct {
	Lease Lease
	Floor int64 // Seq of the first commit to keep
}

// Errors of a [Backend].
var (
	ErrLeased   = errors.New("store: another writer holds the session")
	ErrFenced   = errors.New("store: the lease was lost to another writer")
	ErrSequence = errors.New("store: the commit is out of sequence")
	ErrMail     = errors.New("store: there is unread mail")
	ErrClosed   = errors.New("store: closed")

	// ErrUnavailable is wrapped by a failure that is expected to pass, such as a
	// database that is restarting. A back end need not use it, but a session's
	// owner keeps its unsaved results through such a failure, and through no other.
	ErrUnavailable = errors.New("store: unavailable")
)

// A DamageError reports stored data that is not what was written.
type DamageError struct {
	Ref   Ref
	Place string // such as a file and line, or a commit and key
	Cause string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("store: %q is damaged at %s: %s; restore it from a backup", e.Ref.Name, e.Place, e.Cause)
}

// A FormatError reports data that a newer release wrote.
type FormatError struct {
	Place  string
	Format int

	// Rules is set if this release reads the format, but the session was stepped
	// under newer rules than it has.
	Rules int
}

func (e *FormatError) Error() string {
	if e.Rules != 0 {
		return fmt.Sprintf("store: %s was written under rules %d, but this release has rules up to %d; upgrade Pawl", e.Place, e.Rules, version.Rules)
	}
	return fmt.Sprintf("store: %s has format %d, but this release reads up to format %d; upgrade Pawl", e.Place, e.Format, Format)
}
