package jsonl

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/line"
)

// The index has three kinds of key, told apart by their first byte.
const (
	commitKeys = "c" // then a Seq
	listedKeys = "l" // then the key of a listed record
	recordKeys = "r" // then the key of any record
)

func commitKey(seq int64) string {
	return string(binary.BigEndian.AppendUint64([]byte(commitKeys), uint64(seq)))
}

// A location is the value of an index key: where a record's value is, or where
// a commit's line starts.
type location struct {
	position
	seq, size, sum, listed int64
}

func (l *location) fields() [6]*int64 {
	return [...]*int64{&l.Offset, &l.Newlines, &l.seq, &l.size, &l.sum, &l.listed}
}

func (l *location) encode() []byte {
	b := make([]byte, 0, 24)
	for _, field := range l.fields() {
		b = binary.AppendUvarint(b, uint64(*field))
	}
	return b
}

func decodeLocation(b []byte) (l location) {
	for _, field := range l.fields() {
		n, width := binary.Uvarint(b)
		*field, b = int64(n), b[width:]
	}
	return l
}

// A mark says how far a journal has been read, and what its last line held.
type mark struct {
	End      position // before the newline, which may be missing
	Trailer  string   // finding this before End shows that the file is the same
	Seq      int64
	ID       string
	Consumes []string
}

// A note is what an index says of itself. Lines that an index covers are not
// read, so a release must not use the index of a newer one: it would miss that
// those lines are newer too. Format 1 wrote a bare mark, and finds none in this.
type note struct {
	Format int
	Mark   mark
}

// markOf returns how far a tree reaches, and whether this release may use it.
func markOf(tree *btree.Tree) (m mark, ok bool) {
	var n note
	text, err := tree.Note()
	if err == nil {
		err = json.Unmarshal(text, &n)
	}
	if err == nil && n.Format == 0 {
		err = json.Unmarshal(text, &n.Mark)
	}
	return n.Mark, err == nil && n.Format <= store.Format
}

// A view is what is known of a journal: one version of its index, and the
// changes that the lines after it make. It holds no file open.
type view struct {
	mu sync.Mutex
	mark
	base       btree.Version
	indexed    int64 // the offset that base reaches
	distrusted btree.Version
	tail       tail
}

func (v *view) reset() {
	v.mark, v.base, v.indexed, v.tail = mark{}, btree.Version{}, 0, newTail()
}

// A reader is a view that is up to date, with its files open.
type reader struct {
	*view
	*source
	tree *btree.Tree // nil if the tail is all there is
}

// read calls use with the journal as it is now, unless it does not exist. If the
// index or the view turns out to be wrong, it calls use again, with a view that
// is built from the journal alone.
func (b *backend) read(ref store.Ref, use func(*reader) error) error {
	if b.closed.Load() {
		return store.ErrClosed
	}
	v, ok := b.views.get(ref)
	if !ok {
		v = &view{}
		v.reset()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	path := b.journalPath(ref)
	err := v.read(ref, path, use)
	if _, damaged := errors.AsType[*store.DamageError](err); damaged || errors.Is(err, btree.ErrBroken) {
		if v.indexed > 0 {
			v.distrusted = v.base
		}
		v.reset()
		err = v.read(ref, path, use)
	}
	if err != nil || v.Seq == 0 {
		b.views.remove(ref)
		return describe("read", path, err)
	}
	b.views.put(ref, v, v.tail.weight)
	return nil
}

func (v *view) read(ref store.Ref, path string, use func(*reader) error) error {
	// The index is opened first, so that it cannot be ahead of the journal.
	tree, _ := btree.Open(indexPath(path)) // without it, reading only takes longer
	if tree != nil {
		defer tree.Close()
	}
	src, err := openSource(ref, path)
	if errors.Is(err, fs.ErrNotExist) {
		v.reset()
		return nil
	} else if err != nil {
		return err
	}
	defer src.close()

	r := &reader{view: v, source: src}
	r.adopt(tree)
	for l, err := range src.lines(v.End) {
		if err != nil {
			return err
		}
		if want := v.Seq + 1 + l.Skips; l.Seq != want {
			return src.damage(l.at.Newlines, fmt.Sprintf("it holds commit %d where %d belongs", l.Seq, want))
		}
		v.add(l)
	}
	return use(r)
}

// adopt bases the view on tree if that describes the file, and otherwise keeps
// only what is still true without it.
func (r *reader) adopt(tree *btree.Tree) {
	if tree != nil && tree.Version != r.distrusted {
		if tree.Version == r.base && r.reaches(r.mark) {
			r.tree = tree
			return
		}
		if m, ok := markOf(tree); ok && r.reaches(m) {
			r.reset()
			r.tree, r.base, r.mark, r.indexed = tree, tree.Version, m, m.End.Offset
			return
		}
	}
	if r.indexed > 0 || r.Seq > 0 && !r.reaches(r.mark) {
		r.reset()
	}
}

func (s *source) reaches(m mark) bool {
	b := make([]byte, line.TrailerSize)
	_, err := s.file.ReadAt(b, m.End.Offset-int64(line.TrailerSize))
	return err == nil && m.End.Offset <= s.size && string(b) == m.Trailer
}

func (v *view) add(l found) {
	if l.Body != nil {
		v.set(commitKey(l.Seq), (&location{position: l.at, seq: l.Seq}).encode())
	}
	for i, r := range l.Records {
		var value, listed []byte
		if r.Value != nil {
			at := location{position: l.at, seq: l.Seq, size: int64(len(r.Value)), sum: int64(line.Checksum(r.Value))}
			at.Offset += int64(l.Offsets[i])
			if r.Listed {
				at.listed = 1
			}
			if value = at.encode(); r.Listed {
				listed = value
			}
		}
		v.set(recordKeys+r.Key, value)
		v.set(listedKeys+r.Key, listed)
	}
	end := position{l.end(), l.at.Newlines}
	v.mark = mark{end, string(l.text[len(l.text)-line.TrailerSize:]), l.Seq, l.ID, l.Consumes}
}

func (v *view) set(key string, value []byte) { v.tail.set(key, value, v.indexed > 0) }

func (r *reader) locate(key string) (at location, ok bool, err error) {
	value, err := r.tail.get(r.tree, key)
	if value == nil {
		return location{}, false, err
	}
	return decodeLocation(value), true, nil
}

type hit struct {
	key string
	at  location
}

// ascend returns up to limit index entries that have prefix, from start on.
func (r *reader) ascend(prefix, start string, limit int) (hits []hit, err error) {
	err = r.tail.ascend(r.tree, prefix, start, limit, func(key string, value []byte) { hits = append(hits, hit{key, decodeLocation(value)}) })
	return hits, err
}

// flush moves the tail into the index. Only the journal's writer may call it.
func (r *reader) flush() error {
	text, err := json.Marshal(note{store.Format, r.mark})
	if err != nil {
		return err
	}
	err = btree.Write(indexPath(r.path), r.tree, r.tail.changes(), text)
	if err == nil {
		r.reset()
		r.distrusted = btree.Version{}
	} else if errors.Is(err, btree.ErrBroken) {
		err = errors.Join(err, btree.Remove(indexPath(r.path)))
	}
	return err
}
