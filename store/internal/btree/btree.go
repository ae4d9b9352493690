// Package btree keeps a sorted map in a file, as a copy-on-write B+tree.
//
// Nodes are only ever added, so readers need no lock, and a small header names
// the root. Every pointer holds the checksum of its target. Nothing is synced:
// the tree is for derived data, which its owner rebuilds after an [ErrBroken].
package btree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
)

// ErrBroken reports a file that is not a whole tree of this version.
var ErrBroken = errors.New("the index is broken")

const (
	magic       = "pawlidx1"
	pointerSize = 16
	headerSize  = len(magic) + 2*pointerSize + 8 + 4
	nodeSize    = 4096
	maxBlock    = 64 << 20

	// A node is one of these bytes, then length-prefixed keys and values. The
	// values of a branch are pointers, and its keys are their lower bounds.
	leaf   = 0
	branch = 1
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type pointer struct {
	offset    uint64
	size, sum uint32
}

func (p pointer) append(b []byte) []byte {
	return order.AppendUint32(order.AppendUint32(order.AppendUint64(b, p.offset), p.size), p.sum)
}

func readPointer(b []byte) pointer {
	return pointer{order.Uint64(b), order.Uint32(b[8:]), order.Uint32(b[12:])}
}

// A Version identifies one state of a tree. The zero Version is no tree.
type Version struct {
	root, note pointer
	live       uint64 // bytes in the nodes that root reaches
}

func (v Version) header() []byte {
	b := order.AppendUint64(v.note.append(v.root.append([]byte(magic))), v.live)
	return order.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// A Tree reads the version that was current when it was opened. It is not safe
// for concurrent use.
type Tree struct {
	Version Version

	file     *os.File
	branches map[pointer][]byte
	last     pointer // the leaf in buffer
	buffer   []byte
}

// Open opens the tree at path for reading.
func Open(path string) (*Tree, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// A second look gets past a header that was being replaced.
	for range 2 {
		b := make([]byte, headerSize)
		if _, err := file.ReadAt(b, 0); err != nil {
			break
		}
		fields := b[len(magic):]
		v := Version{readPointer(fields), readPointer(fields[pointerSize:]), order.Uint64(fields[2*pointerSize:])}
		if bytes.Equal(b, v.header()) {
			return &Tree{Version: v, file: file, branches: map[pointer][]byte{}}, nil
		}
	}
	return nil, errors.Join(ErrBroken, file.Close())
}

// Close closes the file.
func (t *Tree) Close() { _ = t.file.Close() }

// Note returns the note that was written with this version.
func (t *Tree) Note() ([]byte, error) { return t.read(t.Version.note, nil) }

func (t *Tree) read(p pointer, buffer []byte) ([]byte, error) {
	if p.size > maxBlock {
		return nil, ErrBroken
	}
	if cap(buffer) < int(p.size) {
		buffer = make([]byte, max(p.size, nodeSize))
	}
	buffer = buffer[:p.size]
	if _, err := t.file.ReadAt(buffer, int64(p.offset)); err != nil || crc32.Checksum(buffer, castagnoli) != p.sum {
		return nil, ErrBroken
	}
	return buffer, nil
}

// node returns a node. A leaf is valid until the next call.
func (t *Tree) node(p pointer) ([]byte, error) {
	if p.size == 0 {
		return []byte{leaf}, nil
	}
	if p == t.last {
		return t.buffer, nil
	}
	if b, ok := t.branches[p]; ok {
		return b, nil
	}
	t.last = pointer{}
	b, err := t.read(p, t.buffer)
	if err != nil {
		return nil, err
	}
	if b[0] == branch {
		t.branches[p], t.buffer = b, nil
	} else {
		t.last, t.buffer = p, b
	}
	return b, nil
}

// next splits the first entry from the entries of a node.
func next(b []byte) (key, value, rest []byte) {
	n, width := binary.Uvarint(b)
	key, b = b[width:width+int(n)], b[width+int(n):]
	n, width = binary.Uvarint(b)
	return key, b[width : width+int(n)], b[width+int(n):]
}

// Get returns the value of key, or nil. It is valid until the next call.
func (t *Tree) Get(key string) (value []byte, err error) {
	_, err = t.ascend(t.Version.root, key, true, func(k, v []byte) bool {
		if string(k) == key {
			value = v
		}
		return false
	})
	return value, err
}

// Ascend visits the entries from start on, until visit returns false. It must
// not keep the bytes or use the tree.
func (t *Tree) Ascend(start string, visit func(key, value []byte) bool) error {
	_, err := t.ascend(t.Version.root, start, false, visit)
	return err
}

func (t *Tree) ascend(p pointer, start string, oneLeaf bool, visit func(key, value []byte) bool) (more bool, err error) {
	node, err := t.node(p)
	if err != nil {
		return false, err
	}
	for rest := node[1:]; len(rest) > 0; {
		var key, value []byte
		key, value, rest = next(rest)
		if node[0] == leaf {
			if string(key) >= start && !visit(key, value) {
				return false, nil
			}
			continue
		}
		for len(rest) > 0 {
			bound, child, after := next(rest)
			if string(bound) > start {
				break
			}
			value, rest = child, after
		}
		if more, err := t.ascend(readPointer(value), start, oneLeaf, visit); !more {
			return false, err
		}
	}
	return !oneLeaf, nil
}
