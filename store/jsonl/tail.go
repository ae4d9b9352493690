package jsonl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/ordered"
)

// A tail is the changes to an index that are not in its tree yet. Its reads see
// both, and take a nil tree if the tail is all there is.
type tail struct {
	entries ordered.Set[btree.Change]
	weight  int
}

func newTail() tail {
	return tail{entries: ordered.Set[btree.Change]{Compare: func(a, b btree.Change) int { return strings.Compare(a.Key, b.Key) }}}
}

// set deletes the key if value is nil. Based says whether there is a tree.
func (t *tail) set(key string, value []byte, based bool) {
	change := btree.Change{Key: key, Value: value}
	if value == nil && !based {
		t.entries.Delete(change) // there is nothing underneath to hide
		return
	}
	t.entries.Put(change)
	t.weight += len(key) + entryWeight
}

func (t *tail) changes() []btree.Change { return slices.Collect(t.entries.From(btree.Change{})) }

// get returns the value of key, or nil. It is valid until the tree is next used.
func (t *tail) get(tree *btree.Tree, key string) ([]byte, error) {
	change, ok := t.entries.Get(btree.Change{Key: key})
	if !ok && tree != nil {
		return tree.Get(key)
	}
	return change.Value, nil
}

// ascend visits up to limit entries that have prefix, from start on. Visit must
// not keep the value or use the tree.
func (t *tail) ascend(tree *btree.Tree, prefix, start string, limit int, visit func(key string, value []byte)) (err error) {
	// Deletions in the tail hide entries of the tree, so they do not count.
	var recent []btree.Change
	live := 0
	for c := range t.entries.From(btree.Change{Key: start}) {
		if live == limit || !strings.HasPrefix(c.Key, prefix) {
			break
		}
		if recent = append(recent, c); c.Value != nil {
			live++
		}
	}
	emit := func(key string, value []byte) {
		if value != nil && limit > 0 {
			limit--
			visit(key, value)
		}
	}
	if tree != nil {
		err = tree.Ascend(start, func(key, value []byte) bool {
			if !bytes.HasPrefix(key, []byte(prefix)) {
				return false
			}
			for ; len(recent) > 0 && recent[0].Key <= string(key); recent = recent[1:] {
				if emit(recent[0].Key, recent[0].Value); recent[0].Key == string(key) {
					value = nil
				}
			}
			emit(string(key), value)
			return limit > 0
		})
	}
	for _, c := range recent {
		emit(c.Key, c.Value)
	}
	return err
}
