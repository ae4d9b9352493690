// Package contract holds the rules of [store.Backend] that every back end
// applies in the same way.
package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/store"
)

const (
	maxRefPart = 255
	maxKey     = 512
	maxMailID  = 128
)

// PageBytes is the size after which a page of commits ends early.
const PageBytes = 8 << 20

// CheckRef refuses a ref that is too long.
func CheckRef(ref store.Ref) error {
	if n := max(len(ref.Namespace), len(ref.Name)); n > maxRefPart {
		return fmt.Errorf("store: a name or namespace of %d bytes is too long; use at most %d", n, maxRefPart)
	}
	return nil
}

// CheckLimit refuses a page that could hold nothing.
func CheckLimit(limit int) error {
	if limit < 1 {
		return fmt.Errorf("store: the limit is %d; use at least 1", limit)
	}
	return nil
}

// CheckMail refuses mail whose address or id cannot be stored.
func CheckMail(ref store.Ref, mail store.Mail) error {
	if !ValidMailID(mail.ID) {
		return fmt.Errorf("store: mail id %q is not valid; use 1 to %d ASCII letters, digits, '-' and '_'", mail.ID, maxMailID)
	}
	return CheckRef(ref)
}

// ValidMailID reports whether mail may have this id.
func ValidMailID(id string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return id != "" && len(id) <= maxMailID && strings.Trim(id, alphabet) == ""
}

// Encode returns the commit that req appends, or says why it cannot be stored.
func Encode(req store.AppendRequest) (store.Commit, error) {
	if !Printable(req.ID) {
		return store.Commit{}, fmt.Errorf("store: commit id %q is not printable ASCII", req.ID)
	}
	body, records := req.Content.Encode()
	for _, r := range records {
		if r.Key == "" || len(r.Key) > maxKey || !Printable(r.Key) {
			return store.Commit{}, fmt.Errorf("store: key %.80q is not valid; use 1 to %d bytes of printable ASCII", r.Key, maxKey)
		}
	}
	return store.Commit{Seq: req.Seq, ID: req.ID, Body: body, Records: records}, nil
}

// Printable reports whether s is all printable ASCII.
func Printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// Follows checks req against the last commit. It reports whether req is new;
// if not, and the error is nil, req repeats that commit.
func Follows(req store.AppendRequest, seq int64, id string) (bool, error) {
	switch {
	case req.Seq == seq+1:
		return true, nil
	case req.Seq == seq && req.ID == id && seq > 0:
		return false, nil
	}
	return false, fmt.Errorf("%w: %d cannot follow %d", store.ErrSequence, req.Seq, seq)
}

// CheckFloor refuses a floor that would drop the last commit, whose Seq is last.
func CheckFloor(floor, last int64) error {
	if floor > last {
		return fmt.Errorf("%w: the floor %d is past the last commit, %d", store.ErrSequence, floor, last)
	}
	return nil
}

// Stamp returns a copy of records with Seq set, as reads return them.
func Stamp(records []store.Record, seq int64) []store.Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Seq = seq
	}
	return records
}

// ScanStart returns the least key that req can return.
func ScanStart(req store.ScanRequest) string {
	return max(req.Prefix, req.After+"\x00")
}

// Position returns a position for [store.Tracker]: a number, and the origin that
// it counts from.
func Position(origin string, n int64) string { return origin + "." + strconv.FormatInt(n, 10) }

// Since returns the number of a position. It is zero, and so before everything,
// unless the position has this origin and is at most now.
func Since(position, origin string, now int64) int64 {
	digits, ok := strings.CutPrefix(position, origin+".")
	if n, err := strconv.ParseInt(digits, 10, 64); ok && err == nil && 0 <= n && n <= now {
		return n
	}
	return 0
}

// CompareRefs orders refs by namespace, then name.
func CompareRefs(a, b store.Ref) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// CompareListings gives the order of [store.Backend.List].
func CompareListings(a, b store.Listing) int {
	if c := strings.Compare(a.Record.Key, b.Record.Key); c != 0 {
		return c
	}
	return CompareRefs(a.Ref, b.Ref)
}

// Cursor returns the listing that req continues after.
func Cursor(req store.ListRequest) store.Listing {
	return store.Listing{Ref: req.AfterRef, Record: store.Record{Key: req.AfterKey}}
}
