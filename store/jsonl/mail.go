package jsonl

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/filelock"
	"github.com/pawl/pawl/store/internal/line"
)

// A letter is mail in its own file, whose name is never used again. The commit
// that consumes it names that file, and so does each later commit until the file
// is gone. Thus mail is waiting exactly if the last commit does not name it.
type letter struct {
	store.Mail
	file string
	to   string
	seq  int64 // its place in the inbox
}

const letterSuffix = ".json"

// guardInbox keeps posting apart from releasing and deleting.
func (b *backend) guardInbox(ctx context.Context, ref store.Ref) (*filelock.Lock, error) {
	return filelock.Wait(ctx, b.lockPath(ref, "inbox"))
}

// letters returns the files of an inbox, consumed or not, oldest first.
func (b *backend) letters(ref store.Ref) ([]letter, error) {
	return readLetters(ref, b.inboxDir(ref))
}

func readLetters(ref store.Ref, dir string) (letters []letter, err error) {
	entries, err := readDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), letterSuffix) {
			continue
		}
		l, err := readLine(ref, filepath.Join(dir, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // consumed just now
		} else if err != nil {
			return nil, err
		}
		letters = append(letters, letter{store.Mail{ID: l.ID, Body: l.Body}, entry.Name(), l.Ref, l.Seq})
	}
	return letters, nil
}

// waiting returns the letters that are not consumed.
func (b *backend) waiting(ref store.Ref) ([]letter, error) {
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	letters, err := b.letters(ref)
	if err != nil || len(letters) == 0 {
		return nil, describe("read", b.inboxDir(ref), err)
	}
	var consumed []string
	err = b.read(ref, func(r *reader) error {
		consumed = r.Consumes
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(letters, func(l letter) bool { return slices.Contains(consumed, l.file) }), nil
}

// sweep removes the files of consumed mail. What fails is tried again later.
func (b *backend) sweep(w *writer) {
	if len(w.unswept) == 0 {
		return
	}
	dir := b.inboxDir(w.ref)
	for _, name := range w.unswept {
		if os.RemoveAll(filepath.Join(dir, filepath.Base(name))) != nil {
			return
		}
	}
	if err := syncDir(dir); err == nil || errors.Is(err, fs.ErrNotExist) {
		w.unswept = nil
	}
	// The folder goes if it is empty, unless someone is posting to it.
	if guard, _ := filelock.Try(b.lockPath(w.ref, "inbox")); guard != nil {
		_ = os.Remove(dir)
		guard.Unlock()
	}
}

func (b *backend) Post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	if err := contract.CheckMail(ref, mail); err != nil {
		return err
	}
	return describe("post to", b.journalPath(ref), b.post(ctx, ref, mail))
}

func (b *backend) post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	if err := b.create(ctx); err != nil {
		return err
	}
	guard, err := b.guardInbox(ctx, ref)
	if err != nil {
		return err
	}
	defer guard.Unlock()
	letters, err := b.waiting(ref)
	if err != nil {
		return err
	}
	dir, seq := b.inboxDir(ref), int64(1)
	for _, l := range letters {
		if l.ID == mail.ID {
			return syncDir(dir) // its sender may have died before this
		}
		seq = l.seq + 1
	}
	if err := makeDir(dir); err != nil {
		return err
	}
	name := fmt.Sprintf("%010d-%s%s", seq, strings.ToLower(rand.Text()), letterSuffix)
	return writeLine(filepath.Join(dir, name), line.Line{Seq: seq, Ref: spell(ref), ID: mail.ID, Body: mail.Body})
}

func (b *backend) Inbox(_ context.Context, ref store.Ref) (mail []store.Mail, err error) {
	letters, err := b.waiting(ref)
	for _, l := range letters {
		mail = append(mail, l.Mail)
	}
	return mail, err
}

// Inboxes passes over an inbox with a damaged letter, and returns the others with its error.
func (b *backend) Inboxes(context.Context) (refs []store.Ref, damage error) {
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	entries, err := readDir(b.private("mail"))
	if err != nil {
		return nil, describe("read", b.dir, err)
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		letters, err := readLetters(store.Ref{Name: "mail"}, b.private("mail", entry.Name()))
		if isDamage(err) {
			damage = errors.Join(damage, err)
		} else if err != nil {
			return nil, describe("read", b.dir, err)
		}
		if len(letters) == 0 {
			continue
		}
		// A damaged journal is reported to whoever then opens it, rather than
		// here, where it would hold up the mail of all the others.
		ref, _ := parseRef(letters[0].to)
		if waiting, err := b.waiting(ref); err != nil || len(waiting) > 0 {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, contract.CompareRefs)
	return refs, damage
}
