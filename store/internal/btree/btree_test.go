package btree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestAgainstAMap grows a tree to three levels and empties it, twice.
func TestAgainstAMap(t *testing.T) {
	random, path, model := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "tree"), map[string]string{}
	key := func(n int) string { return fmt.Sprintf("%s%04d", strings.Repeat("k", 200), n) }
	var tree *Tree
	for round := range 80 {
		var changes []Change
		growing := round%40 < 25
		for n, left := random.IntN(2000), random.IntN(300); left > 0 && round%40 != 39; n, left = n+1, left-1 {
			c := Change{Key: key(n)}
			if delete(model, c.Key); growing && random.IntN(5) > 0 {
				c.Value, model[c.Key] = fmt.Append(nil, round), fmt.Sprint(round)
			}
			changes = append(changes, c)
		}
		if round%40 == 39 {
			for _, k := range slices.Sorted(maps.Keys(model)) {
				changes = append(changes, Change{Key: k})
			}
			clear(model)
		}
		err := Write(path, tree, changes, []byte("note"))
		if tree != nil {
			tree.Close()
		}
		if err == nil {
			tree, err = Open(path)
		}
		if err != nil {
			t.Fatal(err)
		}

		start := key(random.IntN(2000) * (round % 2))
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < start })
		var got []string
		err = tree.Ascend(start, func(k, v []byte) bool {
			got = append(got, string(k))
			return model[string(k)] == string(v)
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("round %d: visited %d keys, want %d; error %v", round, len(got), len(want), err)
		}
		for range 50 {
			k := key(random.IntN(2300))
			if value, err := tree.Get(k); err != nil || string(value) != model[k] {
				t.Fatalf("round %d: got %q, %v; want %q", round, value, err, model[k])
			}
		}
		if info, _ := os.Stat(path); uint64(info.Size()) > 3*tree.Version.live+200 {
			t.Fatalf("round %d: %d bytes hold %d", round, info.Size(), tree.Version.live)
		}
	}
	tree.Close()
}
