package protocols

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/snapshot"
)

const fixtures = "../../../driver/provider/testdata"

func TestPawlAndTheSDKsAgreeOnTheFixtures(t *testing.T) {
	for _, p := range All {
		files, _ := filepath.Glob(filepath.Join(fixtures, p.Name, "*.sse"))
		if len(files) == 0 {
			t.Fatalf("%s has no fixtures", p.Name)
		}
		for _, file := range files {
			name := strings.TrimSuffix(filepath.Base(file), ".sse")
			t.Run(p.Name+"/"+name, func(t *testing.T) {
				stream, err := p.fixture(fixtures, name)
				if err != nil {
					t.Fatal(err)
				}
				s := serve(stream)
				defer s.Close()
				send, err := p.sdk(s.URL, p.model, 0)
				if err != nil {
					t.Fatal(err)
				}
				var theirs reply
				theirErr := send(t.Context(), &theirs)
				text, calls, ourErr := decode(t, p, s.URL)

				if name != "error" && (theirErr != nil || ourErr != nil) {
					t.Errorf("the SDK fails with %v, and Pawl with %v", theirErr, ourErr)
				}
				if text != theirs.text.String() {
					t.Errorf("the SDK reads %q, and Pawl %q", theirs.text.String(), text)
				}
				if diff := cmp.Diff(compacted(theirs.calls), compacted(calls)); diff != "" || name == "tools" && len(calls) == 0 {
					t.Errorf("calls (-SDK +Pawl):\n%s", diff)
				}
			})
		}
	}
}

func decode(t *testing.T, p Protocol, url string) (text string, calls []call, err error) {
	model := p.driver(url, p.model)
	hello := snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("Hello"))}
	var s snapshot.Snapshot
	_, err = model.Stream(t.Context(), snapshot.Request{Model: model.Describe(), Turns: snapshot.History{}.Append(hello)},
		func(delta snapshot.Delta) { s = s.Fold(delta) })
	for _, b := range s.Reply().Blocks() {
		if b.Type == snapshot.BlockToolCall {
			calls = append(calls, call{b.ProviderID, b.Name, b.Text})
		}
	}
	return s.Reply().Text(), calls, err
}

// compacted takes the spaces out of arguments, which genai does not keep.
func compacted(calls []call) []call {
	for i := range calls {
		var text bytes.Buffer
		if json.Compact(&text, []byte(calls[i].Arguments)) == nil {
			calls[i].Arguments = text.String()
		}
	}
	return calls
}

func TestAllDoTheSameWork(t *testing.T) {
	for _, p := range All {
		for _, w := range []Work{Chunks(10), NextRequest(30)} {
			if _, err := trial.Compare(1, p.Contenders(fixtures, w)...); err != nil {
				t.Errorf("%s, %+v: %v", p.Name, w, err)
			}
		}
	}
}

// BenchmarkWork is for profiling one client on one row.
func BenchmarkWork(b *testing.B) {
	for _, p := range All {
		for name, w := range map[string]Work{"chunk": Chunks(10_000), "request": NextRequest(1000)} {
			for _, c := range p.Contenders(fixtures, w) {
				b.Run(c.Name+"/"+name+"/"+p.Name, func(b *testing.B) { trial.Report(b, c) })
			}
		}
	}
}
