package replay

import (
	"context"
	"errors"
	"io"

	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/internal/web"
)

// HTML writes the replay as one page that needs nothing else: a timeline of
// runs, model calls, tools and what hooks did, and each step's signal, effects,
// context and usage. If until is positive, it stops after that step.
//
// It returns what [Recording.Verify] or [Recording.Until] would. If the replay
// fails after its first step, the page has the steps that held, and the error.
func (r Recording) HTML(ctx context.Context, w io.Writer, until int) (Report, error) {
	b := timeline.New()
	report, err := r.until(ctx, until, func(step Step) { b.Add(timeline.Step(step)) })
	last := report.Last
	if err != nil && (last.Number == 0 || ctx.Err() != nil) {
		return report, err
	}
	end := timeline.End{Floor: report.Floor, Base: last.Snapshot, Until: until > 0 && last.Number == until}
	if !errors.Is(err, ErrNotFound) { // which says only that the session ends before until
		end.Err = err
	}
	data := b.Data(last.Snapshot.Session().ID, end)
	page := web.Page{Title: data.Session + " · Pawl replay", Module: "replay-page.js", Styles: []string{"theme.css", "replay.css"}, Data: data}
	return report, errors.Join(err, page.Write(w))
}
