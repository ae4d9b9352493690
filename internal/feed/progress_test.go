package feed_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/tool"
)

func TestProgressIsSentOnlyWhileItsCallRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		work := tool.New("work", "", func(ctx context.Context, _ struct{}) (string, error) {
			tool.Request(ctx).Progress("begun")
			<-finish
			tool.Request(ctx).Progress("nearly done")
			return "done", nil
		})
		session := pawl.New(script.New(script.Use("work", "{}"), script.Say("ok")), pawl.Tools(work)).Session("s")
		f := feed.Open(session, feed.Cursor{})
		defer f.Close()
		var got []string
		read := func() {
			synctest.Wait()
			if err := f.Next(t.Context(), func(e feed.Event) {
				if p, ok := e.Data.(feed.Progress); ok {
					got = append(got, p.Text)
				}
			}); err != nil {
				t.Error(err)
			}
		}
		if _, err := session.Submit(t.Context(), pawl.Input{Text: "go"}); err != nil {
			t.Fatal(err)
		}
		read()
		close(finish)
		if read(); !slices.Equal(got, []string{"begun"}) {
			t.Errorf("got %q", got)
		}
	})
}
