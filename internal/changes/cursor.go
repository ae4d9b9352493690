package changes

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A position is a commit of one session. Created tells the session from an
// earlier one with its name. Digest tells the commit from another with its Seq,
// as a session has if it was restored from an older copy and went on.
type position struct {
	Created snapshot.Time `json:"created"`
	Seq     int64         `json:"seq"`
	Digest  string        `json:"digest,omitzero"` // shortened; format 1 leaves it out
}

const digestSize = 12

func shorten(digest string) string { return digest[:min(len(digest), digestSize)] }

func positionOf(c Change) position { return position{c.Session.Created, c.Seq, shorten(c.Digest)} }

// in returns the position's Seq, or zero if the session does not have that commit
// in its history.
func (p position) in(ctx context.Context, j journal.Journal, head journal.Head) (int64, error) {
	if p.Seq == 0 || p.Created != head.Session.Created || p.Seq > head.Seq {
		return 0, nil
	}
	if p.Digest == "" {
		return p.Seq, nil
	}
	if p.Seq < head.Seq {
		// If the commit was trimmed, a floor straight after it has the same digest.
		// Reading on from a position further below the floor fails by itself.
		commits, err := j.Backend.Commits(ctx, store.CommitsRequest{Ref: j.Ref, After: p.Seq - 1, Limit: 1})
		if err != nil || len(commits) == 0 || commits[0].Seq > p.Seq+1 {
			return p.Seq, err
		}
		records := commits[0].Records
		if i := slices.IndexFunc(records, func(r store.Record) bool { return r.Key == journal.KeyHead }); i >= 0 {
			head = journal.Head{}
			if err := j.Decoder().Record(ctx, records[i], &head); err != nil {
				return 0, err
			}
		}
	}
	if p.Digest != shorten(head.Digest) {
		return 0, nil
	}
	return p.Seq, nil
}

// origin stands for the store and the journal that a cursor is good for.
func origin(j journal.Journal) string {
	return codec.Hash("cursor", []string{j.Backend.Info().ID, j.Ref.Namespace, j.Ref.Name})[:16]
}

// Cursor returns the cursor of a change, in letters, digits and "-".
func Cursor(j journal.Journal, c Change) string {
	at := positionOf(c)
	return origin(j) + "-" + strconv.FormatInt(int64(at.Created), 36) + "-" + strconv.FormatInt(at.Seq, 10) + "-" + at.Digest
}

// Seq returns the commit that a cursor names, which is zero for the empty one.
// It fails as effect.Invalid or effect.Expired.
func Seq(ctx context.Context, j journal.Journal, head journal.Head, cursor string) (int64, error) {
	if cursor == "" {
		return 0, nil
	}
	from, rest, _ := strings.Cut(cursor, "-")
	left, rest, _ := strings.Cut(rest, "-")
	right, digest, _ := strings.Cut(rest, "-")
	created, err1 := strconv.ParseInt(left, 36, 64)
	seq, err2 := strconv.ParseInt(right, 10, 64)
	switch {
	case err1 != nil || err2 != nil || seq < 1 || digest != "" && len(digest) != digestSize:
		return 0, effect.Reject{Code: effect.Invalid, Message: "that is not the cursor of a change"}
	case from != origin(j):
		return 0, effect.Reject{Code: effect.Invalid, Message: "the cursor is from another store or session"}
	case snapshot.Time(created) != head.Session.Created:
		return 0, expired(j.Ref, "the session was deleted and made again")
	case seq > head.Seq:
		return 0, effect.Reject{Code: effect.Invalid, Message: "the cursor is ahead of the session; the store may have been restored from a backup"}
	}
	seq, err := position{head.Session.Created, seq, digest}.in(ctx, j, head)
	if err == nil && seq == 0 {
		err = expired(j.Ref, "the session was restored from an older copy, and has gone another way")
	}
	return seq, err
}
