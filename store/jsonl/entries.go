package jsonl

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// The store's index has these kinds of key, told apart by their first byte. A path
// is a folder's name, which is empty for the store's own, a slash and a file's name.
const (
	allKeys       = "a" // then a listed key, a namespace and a name
	namespaceKeys = "n" // then a namespace, a listed key and a name
	changeKeys    = "c" // then a namespace, the position of a journal's last change and its name
	folderKeys    = "d" // then a folder's name: its stamp
	fileKeys      = "f" // then a path: an indexedFile
	contentKeys   = "k" // then a path: the journal's ref and listed keys, a line each
)

const (
	keyEnd       = "\x00" // less than any byte of a listed key
	namespaceEnd = "\x00\x01"
)

// sortable spells a namespace so that it keeps its order whatever follows it.
func sortable(namespace string) string {
	return strings.ReplaceAll(namespace, "\x00", "\x00\xff") + namespaceEnd
}

func allKey(key string, ref store.Ref) string {
	return allKeys + key + keyEnd + sortable(ref.Namespace) + ref.Name
}

func namespaceKey(key string, ref store.Ref) string {
	return namespaceKeys + sortable(ref.Namespace) + key + keyEnd + ref.Name
}

func changeKey(at int64, ref store.Ref) string {
	return changeKeys + sortable(ref.Namespace) + string(binary.BigEndian.AppendUint64(nil, uint64(at))) + ref.Name
}

// parseListing reverses allKey and namespaceKey.
func parseListing(text string) (l store.Listing) {
	kind, rest := text[:1], text[1:]
	if kind == allKeys {
		l.Record.Key, rest, _ = strings.Cut(rest, keyEnd)
		l.Ref.Namespace, l.Ref.Name, _ = strings.Cut(rest, namespaceEnd)
	} else {
		l.Ref.Namespace, rest, _ = strings.Cut(rest, namespaceEnd)
		l.Record.Key, l.Ref.Name, _ = strings.Cut(rest, keyEnd)
	}
	l.Ref.Namespace = strings.ReplaceAll(l.Ref.Namespace, "\x00\xff", "\x00")
	return l
}

// A stamp tells one state of a file from another. It is zero if there is no file.
type stamp struct{ size, modified int64 }

func (b *backend) fileStamp(path string) stamp {
	info, err := os.Stat(filepath.Join(b.dir, path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stamp{}
	case err != nil:
		return stamp{size: -1} // reading it gives the reason
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// An indexedFile is a journal's file as it was when it was last read.
type indexedFile struct {
	stamp
	at int64 // the position of its last change
}

func (u *update) numbers(key string, into ...*int64) error {
	value, err := u.tail.get(u.tree, key)
	for _, field := range into {
		n, width := binary.Varint(value)
		*field, value = n, value[width:]
	}
	return err
}

func (u *update) file(path string) (f indexedFile, err error) {
	err = u.numbers(fileKeys+path, &f.size, &f.modified, &f.at)
	return f, err
}

func (u *update) knownStamp(folder string) (stamp int64, err error) {
	err = u.numbers(folderKeys+folder, &stamp)
	return stamp, err
}

// setNumbers deletes the key if they are all zero.
func (u *update) setNumbers(key string, numbers ...int64) {
	var value []byte
	if slices.ContainsFunc(numbers, func(n int64) bool { return n != 0 }) {
		for _, n := range numbers {
			value = binary.AppendVarint(value, n)
		}
	}
	u.set(key, value)
}

func (u *update) set(key string, value []byte) { u.tail.set(key, value, u.based) }

// contents is what the index holds of a journal.
type contents struct {
	exists bool // it has a commit, or may have
	ref    store.Ref
	keys   []string // listed, in order
}

func (u *update) contents(path string) (contents, error) {
	value, err := u.tail.get(u.tree, contentKeys+path)
	if value == nil {
		return contents{}, err
	}
	lines := strings.Split(string(value), "\n")
	ref, _ := parseRef(lines[0])
	return contents{true, ref, lines[1:]}, nil
}

// readContents reads the journal at a path. One that cannot be read has no keys.
func (b *backend) readContents(path string) (c contents, err error) {
	if c.ref, err = b.refAt(path); errors.Is(err, errNoJournal) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	err = b.read(c.ref, func(r *reader) error {
		c.exists, c.keys = r.Seq > 0, nil
		return r.tail.ascend(r.tree, listedKeys, listedKeys, math.MaxInt, func(key string, _ []byte) { c.keys = append(c.keys, key[1:]) })
	})
	if err != nil {
		return contents{exists: true, ref: c.ref}, err
	}
	return c, nil
}

// errGrown interrupts the reading of a store that turns out to be worth a log.
var errGrown = errors.New("the store has outgrown an index in memory")

// reread brings the index up to date with a journal that changed at a position.
func (u *update) reread(ctx context.Context, path string, at int64) error {
	if u.log == nil && u.Journals >= minIndexed && !u.wantedLog {
		return errGrown
	}
	was, err := u.file(path)
	if err != nil {
		return err
	}
	old, err := u.contents(path)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	is := indexedFile{u.b.fileStamp(path), at} // first, so that a later change is seen as one
	now, failure := u.b.readContents(path)
	if errors.Is(failure, store.ErrClosed) {
		return failure
	}
	if delete(u.Unreadable, path); failure != nil {
		u.Unreadable[path], u.failures[path] = true, failure
	} else {
		delete(u.failures, path)
	}

	for _, key := range old.keys {
		if _, kept := slices.BinarySearch(now.keys, key); !kept {
			u.set(allKey(key, old.ref), nil)
			u.set(namespaceKey(key, old.ref), nil)
		}
	}
	for _, key := range now.keys {
		if _, had := slices.BinarySearch(old.keys, key); !had {
			u.set(allKey(key, now.ref), []byte{})
			u.set(namespaceKey(key, now.ref), []byte{})
		}
	}
	if old.exists {
		u.Journals--
		u.set(changeKey(was.at, old.ref), nil)
		u.set(contentKeys+path, nil)
	}
	if now.exists {
		u.Journals++
		u.set(changeKey(at, now.ref), []byte{})
		u.set(contentKeys+path, []byte(strings.Join(append([]string{spell(now.ref)}, now.keys...), "\n")))
	} else {
		is.at = 0
	}
	if u.setNumbers(fileKeys+path, is.size, is.modified, is.at); u.tail.weight > maxIndexWeight {
		return u.save()
	}
	return nil
}

// redate is reread, but only moves the position of a file that is as the index has it.
func (u *update) redate(ctx context.Context, path string, at int64) error {
	was, err1 := u.file(path)
	c, err2 := u.contents(path)
	if errors.Join(err1, err2) != nil || !c.exists || was.stamp != u.b.fileStamp(path) || u.tail.weight > maxIndexWeight {
		return u.reread(ctx, path, at)
	}
	u.set(changeKey(was.at, c.ref), nil)
	u.set(changeKey(at, c.ref), []byte{})
	u.setNumbers(fileKeys+path, was.size, was.modified, at)
	return nil
}

var errNoJournal = errors.New("the file's name is not that of a journal")

// refAt returns the journal that a path in the store is for.
func (b *backend) refAt(path string) (store.Ref, error) {
	folder, file, _ := strings.Cut(path, "/")
	namespace := escape("")
	if folder != "" {
		namespace = strings.TrimPrefix(folder, namespacePrefix)
	}
	full, spelled := filepath.Join(b.dir, path), namespace+"/"+strings.TrimSuffix(file, journalSuffix)
	if strings.Contains(spelled, shortened) && contract.Printable(spelled) {
		src, err := openSource(store.Ref{Name: file}, full)
		if errors.Is(err, fs.ErrNotExist) {
			return store.Ref{}, errNoJournal
		} else if err != nil {
			return store.Ref{}, err
		}
		defer src.close()
		for l, err := range src.lines(position{}) {
			if err != nil {
				return store.Ref{}, err
			}
			spelled = l.Ref
			break
		}
	}
	if ref, ok := parseRef(spelled); ok && b.journalPath(ref) == full {
		return ref, nil
	}
	return store.Ref{}, errNoJournal
}
