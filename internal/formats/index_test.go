package formats_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
)

func TestEveryFormatIsFoundAndAddedUpBeforeAndAfterIndexing(t *testing.T) {
	eachStored(t, func(t *testing.T, dir string, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		agent := pawl.New(nil, pawl.Store(backend)).In(namespace)
		var want []string
		for _, id := range []string{"chat", "pruned"} {
			var total snapshot.Usage
			for _, run := range all(agent.Session(id).Runs(ctx, 0)) {
				total = total.Add(run.Usage)
			}
			if filepath.Base(dir) != "1" { // later formats keep what pruned runs spent
				total = must(agent.Session(id).Usage(ctx))
			}
			want = append(want, fmt.Sprint(id, total.Input, total.Output))
		}
		want = append(want, want[0], want[0], want[1])
		for _, when := range []string{"before", "after"} {
			var got []string
			for _, total := range must(agent.Usage(ctx, pawl.UsageQuery{By: pawl.BySession})) {
				got = append(got, fmt.Sprint(total.Key, total.Usage.Input, total.Usage.Output))
			}
			for _, q := range []pawl.SessionQuery{{Principal: "customer"}, {Phase: snapshot.Dispatching, Newest: true}, {Phase: snapshot.Settled, Prefix: "p"}} {
				for _, f := range all(agent.FindSessions(ctx, q)) {
					got = append(got, fmt.Sprint(f.Session.ID, f.TotalUsage.Input, f.TotalUsage.Output))
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s indexing (-want +got):\n%s", when, diff)
			}
			must(agent.Prune(ctx, pawl.Retention{Before: snapshot.Time(1).Time()}))
		}
		exportAll(t, backend)
	})
}
