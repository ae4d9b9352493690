package btree

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sort"
)

// A Change sets a key, or deletes it if Value is nil.
type Change struct {
	Key   string
	Value []byte
}

type entry struct{ key, value []byte }

func entries(node []byte) (all []entry) {
	for rest := node[1:]; len(rest) > 0; {
		var e entry
		e.key, e.value, rest = next(rest)
		all = append(all, e)
	}
	return all
}

// Write stores base with changes, which are in order of key, and a note. Base
// is the current tree at path, or nil to start afresh. Only one caller may write
// a path at a time. Write may close base.
func Write(path string, base *Tree, changes []Change, note []byte) error {
	if base == nil {
		return replace(path, &Tree{}, note, func(w *writer) (pointer, error) { return w.apply(changes) })
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	w := &writer{base: base, live: base.Version.live}
	err = w.write(file, note, func(w *writer) (pointer, error) { return w.apply(changes) })
	// Copying once most of the file is dead keeps both its size and the
	// amortised cost of a change proportional.
	if err != nil || w.end < 3*w.live {
		return err
	}
	base.Close()
	if base, err = Open(path); err != nil {
		return err
	}
	defer base.Close()
	return Compact(path, base)
}

// Compact replaces the file of base, the current tree at path, by one with no trace
// of deleted entries or earlier notes. It counts as a [Write].
func Compact(path string, base *Tree) error {
	note, err := base.Note()
	if err != nil {
		return err
	}
	return replace(path, base, note, func(w *writer) (pointer, error) {
		root, _, err := w.copy(base.Version.root)
		return root, err
	})
}

// Remove deletes the tree at path, if there is one.
func Remove(path string) error {
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".tmp"))
}

func replace(path string, base *Tree, note []byte, build func(*writer) (pointer, error)) error {
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := (&writer{base: base}).write(file, note, build); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	base.Close()
	return os.Rename(file.Name(), path)
}

type writer struct {
	base      *Tree
	out       *bufio.Writer
	end, live uint64
	scratch   []byte
	copied    []byte // the last key that copy has written
}

// write adds nodes to file, points its header at them and closes it.
func (w *writer) write(file *os.File, note []byte, build func(*writer) (pointer, error)) (err error) {
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end := max(info.Size(), int64(headerSize))
	w.end, w.out = uint64(end), bufio.NewWriterSize(io.NewOffsetWriter(file, end), 64<<10)
	root, err := build(w)
	if err != nil {
		return err
	}
	version := Version{root: root, live: w.live}
	version.note = w.block(note)
	if err := w.out.Flush(); err != nil {
		return err
	}
	_, err = file.WriteAt(version.header(), 0)
	return err
}

func (w *writer) block(b []byte) pointer {
	p := pointer{w.end, uint32(len(b)), crc32.Checksum(b, castagnoli)}
	_, _ = w.out.Write(b) // Flush reports the error
	w.end += uint64(len(b))
	w.live += uint64(len(b))
	return p
}

func (w *writer) node(kind byte, all []entry) pointer {
	b := w.scratch[:0]
	b = append(b, kind)
	for _, e := range all {
		b = append(binary.AppendUvarint(b, uint64(len(e.key))), e.key...)
		b = append(binary.AppendUvarint(b, uint64(len(e.value))), e.value...)
	}
	w.scratch = b
	return w.block(b)
}

// split writes entries as nodes of even size, and returns the entries for their
// parent. The first has the given bound.
func (w *writer) split(kind byte, bound []byte, all []entry) (parent []entry) {
	size := func(e entry) int { return len(e.key) + len(e.value) + 2 }
	total := 0
	for _, e := range all {
		total += size(e)
	}
	target := total / (total/nodeSize + 1)
	for len(all) > 0 {
		n := 0
		for filled := 0; n < len(all) && (n < 2 || filled <= target); n++ {
			filled += size(all[n])
		}
		parent = append(parent, entry{bound, w.node(kind, all[:n]).append(nil)})
		if n < len(all) {
			bound = all[n].key
			if kind == leaf {
				bound = separator(all[n-1].key, bound)
			}
		}
		all = all[n:]
	}
	return parent
}

// separator returns a short key in (left, right], which keeps branches wide.
func separator(left, right []byte) []byte {
	n := 0
	for n < len(left) && left[n] == right[n] {
		n++
	}
	return bytes.Clone(right[:n+1])
}

func (w *writer) apply(changes []Change) (pointer, error) {
	level, err := w.update(entry{nil, w.base.Version.root.append(nil)}, changes)
	if err != nil || len(level) == 0 {
		return pointer{}, err
	}
	for len(level) > 1 {
		level = w.split(branch, nil, level)
	}
	return readPointer(level[0].value), nil
}

// update returns the entries that take the place of one entry of a branch.
func (w *writer) update(at entry, changes []Change) ([]entry, error) {
	p := readPointer(at.value)
	node, err := w.base.node(p)
	if err != nil {
		return nil, err
	}
	old := entries(node)
	var updated []entry
	if node[0] == leaf {
		updated = merge(old, changes)
	} else if updated, err = w.updateChildren(at.key, old, changes); err != nil {
		return nil, err
	}
	if slices.EqualFunc(old, updated, func(a, b entry) bool { return bytes.Equal(a.key, b.key) && bytes.Equal(a.value, b.value) }) {
		return []entry{at}, nil
	}
	w.live -= uint64(p.size)
	return w.split(node[0], at.key, updated), nil
}

func (w *writer) updateChildren(bound []byte, children []entry, changes []Change) ([]entry, error) {
	updated := make([]entry, 0, len(children)+1)
	children[0].key = bound // it takes over from any sibling that was emptied
	for i, child := range children {
		n := len(changes)
		if i+1 < len(children) {
			n = sort.Search(n, func(c int) bool { return changes[c].Key >= string(children[i+1].key) })
		}
		if n == 0 {
			updated = append(updated, child)
			continue
		}
		replaced, err := w.update(child, changes[:n])
		if err != nil {
			return nil, err
		}
		updated, changes = append(updated, replaced...), changes[n:]
	}
	return updated, nil
}

func merge(old []entry, changes []Change) []entry {
	merged := make([]entry, 0, len(old)+len(changes))
	for _, c := range changes {
		for len(old) > 0 && string(old[0].key) <= c.Key {
			if string(old[0].key) != c.Key {
				merged = append(merged, old[0])
			}
			old = old[1:]
		}
		if c.Value != nil {
			merged = append(merged, entry{[]byte(c.Key), c.Value})
		}
	}
	return append(merged, old...)
}

// copy writes the nodes that p reaches, and returns their lower bound. Bounds are made
// anew, since an old one may spell a deleted key.
func (w *writer) copy(p pointer) (_ pointer, bound []byte, err error) {
	node, err := w.base.node(p)
	if err != nil {
		return pointer{}, nil, err
	}
	all := entries(node)
	if len(all) == 0 {
		return pointer{}, nil, nil
	}
	if node[0] == leaf {
		if w.copied != nil {
			bound = separator(w.copied, all[0].key)
		}
		w.copied = bytes.Clone(all[len(all)-1].key)
		return w.block(node), bound, nil
	}
	for i, child := range all {
		if p, bound, err = w.copy(readPointer(child.value)); err != nil {
			return pointer{}, nil, err
		}
		all[i] = entry{bound, p.append(nil)}
	}
	return w.node(branch, all), all[0].key, nil
}
