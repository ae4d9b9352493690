package snapshot_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/snapshot"
)

func TestListsAndMetadataKeepNothingOfTheCallers(t *testing.T) {
	values, pairs := []string{"a", "b"}, map[string]string{"k": "v"}
	list, metadata := snapshot.ListOf(values...), snapshot.MetadataOf(pairs)
	values[0], pairs["k"], list.Slice()[1], metadata.Map()["k"] = "x", "x", "x", "x"
	one, two := list.Append("1"), list.Append("2")
	if got := strings.Join(slices.Concat(one.Slice(), two.Slice()), "") + metadata.Get("k"); got != "ab1ab2v" {
		t.Errorf("got %q", got)
	}
}

func TestValuesWorkWithEncodingJSON(t *testing.T) {
	type values struct {
		Request snapshot.Request
		Run     snapshot.Run
		Zero    snapshot.Snapshot
	}
	turn := snapshot.Turn{Blocks: snapshot.ListOf(snapshot.File("image/png", []byte{0, 255})), Metadata: snapshot.MetadataOf(map[string]string{"k": "v"})}
	want := values{
		Request: snapshot.Request{Turns: snapshot.History{}.Append(turn)},
		Run:     snapshot.Run{Usage: snapshot.Usage{Input: snapshot.Figure{Provenance: snapshot.Reported}, Cost: snapshot.Figure{Value: 1}}},
	}
	var got values
	data, err := json.Marshal(want)
	if err := errors.Join(err, json.Unmarshal(data, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(string(data), `"output":{"provenance":"unavailable"}`) {
		t.Errorf("%s\n%s", data, diff)
	}
}

func TestHistory(t *testing.T) {
	var h snapshot.History
	for _, text := range []string{"a", "b", "c"} {
		h = h.Append(snapshot.Turn{Blocks: snapshot.ListOf(snapshot.Text(text))})
	}
	var got string
	for _, turn := range slices.Concat(slices.Collect(h.From(1)), slices.Collect(h.Prefix(2).Backward()), slices.Collect(h.From(9)), slices.Collect(h.All())) {
		got += turn.Text()
	}
	if got != "bcbaabc" || h.Tokens() != 3*h.Last().Tokens() || h.Equal(h.Prefix(2).Append(snapshot.Turn{})) || !h.Prefix(0).IsZero() {
		t.Errorf("got %q, %d tokens", got, h.Tokens())
	}
}

func TestAReplyIsTheSumOfItsSuffixes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s, copied snapshot.Snapshot
		var want [3]string
		for range rapid.IntRange(1, 40).Draw(t, "deltas") {
			d := snapshot.Delta{Index: rapid.IntRange(0, 2).Draw(t, "index"), Block: snapshot.Text(rapid.String().Draw(t, "text"))}
			d.Block.Name = rapid.SampledFrom([]string{"", "", "name"}).Draw(t, "name")
			s, want[d.Index] = s.Fold(d), want[d.Index]+d.Block.Text
			if rapid.Bool().Draw(t, "save") {
				for _, suffix := range s.Reply().Since(copied.Reply().Offset()) {
					copied = copied.Fold(suffix)
				}
				if !copied.Equal(s) || copied.Reply().Offset() != s.Reply().Offset() {
					t.Fatalf("got %+v, want %+v", copied.Reply().Blocks(), s.Reply().Blocks())
				}
			}
		}
		if got := s.Reply().Text(); got != strings.Join(want[:], "") {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestUsageAdd(t *testing.T) {
	cost := func(n int64, currency string) snapshot.Usage {
		return snapshot.Usage{Cost: snapshot.Figure{Value: n, Provenance: snapshot.Reported}, Currency: currency}
	}
	free := snapshot.Usage{Input: snapshot.Figure{Provenance: snapshot.Reported}}
	for want, sum := range map[string]snapshot.Usage{
		"1 reported USD":                   snapshot.Usage{}.Add(cost(1, "USD")),
		"3 computed USD":                   cost(1, "USD").Add(cost(2, "USD")),
		"~1 estimated USD":                 cost(1, "USD").Add(cost(2, "EUR")),
		"~2 estimated EUR":                 free.Add(cost(2, "EUR")),
		"? unavailable ":                   free.Add(free),
		"9223372036854775807 computed USD": cost(math.MaxInt64, "USD").Add(cost(1, "USD")),
	} {
		if got := sum.Cost.String() + " " + sum.Cost.Provenance.String() + " " + sum.Currency; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCappingTwiceChangesNothing(t *testing.T) {
	files := []snapshot.Block{snapshot.File("image/png", []byte("x")), snapshot.File("image/png", make([]byte, 3<<20)), {}}
	rapid.Check(t, func(t *rapid.T) {
		var r snapshot.Result
		r.Text = strings.Repeat("é", rapid.IntRange(0, 500).Draw(t, "length"))
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 30).Draw(t, "files") {
			r.Files = r.Files.Append(files[i])
		}
		limit := rapid.IntRange(150, 600).Draw(t, "limit")
		once := r.Cap(limit)
		twice := once.Cap(limit)
		noted := strings.Contains(once.Text, "too many.]")
		if len(once.Text) > limit || once.Files.Len() > 16 || noted != (once.Files.Len() < r.Files.Len()) || twice.Text != once.Text || twice.Files.Len() != once.Files.Len() {
			t.Fatalf("%q with %d files, then %q with %d", once.Text, once.Files.Len(), twice.Text, twice.Files.Len())
		}
	})
}

func TestTimeStopsAtItsEnd(t *testing.T) {
	if got := snapshot.Time(math.MaxInt64 - 1).Add(time.Hour); got != math.MaxInt64 {
		t.Errorf("got %d", got)
	}
}

func TestAnErrorMatchesItsKind(t *testing.T) {
	err := snapshot.Run{Phase: snapshot.Faulted, Error: snapshot.Error{Kind: snapshot.Timeout}}.Err()
	if !errors.Is(err, snapshot.Timeout) || errors.Is(err, snapshot.Aborted) || (snapshot.Snapshot{}).Err() != nil {
		t.Errorf("got %v", err)
	}
}
