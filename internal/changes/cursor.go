package changes

import (
	"strconv"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// A position is a commit of one session. Created tells the session from an
// earlier one with its name.
type position struct {
	Created snapshot.Time `json:"created"`
	Seq     int64         `json:"seq"`
}

// origin stands for the store and the journal that a cursor is good for.
func origin(j journal.Journal) string {
	return codec.Hash("cursor", []string{j.Backend.Info().ID, j.Ref.Namespace, j.Ref.Name})[:16]
}

// Cursor returns the cursor of a commit, in letters, digits and "-".
func Cursor(j journal.Journal, session snapshot.Session, seq int64) string {
	return origin(j) + "-" + strconv.FormatInt(int64(session.Created), 36) + "-" + strconv.FormatInt(seq, 10)
}

// Seq returns the commit that a cursor names, which is zero for the empty one.
// It fails as effect.Invalid or effect.Expired.
func Seq(j journal.Journal, head journal.Head, cursor string) (int64, error) {
	if cursor == "" {
		return 0, nil
	}
	from, rest, _ := strings.Cut(cursor, "-")
	left, right, _ := strings.Cut(rest, "-")
	created, err1 := strconv.ParseInt(left, 36, 64)
	seq, err2 := strconv.ParseInt(right, 10, 64)
	switch {
	case err1 != nil || err2 != nil || seq < 1:
		return 0, effect.Reject{Code: effect.Invalid, Message: "that is not the cursor of a change"}
	case from != origin(j):
		return 0, effect.Reject{Code: effect.Invalid, Message: "the cursor is from another store or session"}
	case snapshot.Time(created) != head.Session.Created:
		return 0, expired(j.Ref, "the session was deleted and made again")
	case seq > head.Seq:
		return 0, effect.Reject{Code: effect.Invalid, Message: "the cursor is ahead of the session; the store may have been restored from a backup"}
	default:
		return seq, nil
	}
}
