package replay

import (
	"context"
	"errors"
	"io"

	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/internal/web"
)

// HTML writes the replay as one page that needs nothing else: a timeline of
// phases, model calls and tools, and each step's signal, effects, context and
// usage. If until is positive, it stops after that step.
//
// It returns what [Recording.Verify] or [Recording.Until] would. If the replay
// fails after its first step, the page has the steps that held, and the error.
func (r Recording) HTML(ctx context.Context, w io.Writer, until int) (Report, error) {
	p := timeline.New()
	report, err := r.until(ctx, until, func(step Step) { p.Add(step.Commit, step.Signal, step.Snapshot, step.Effects) })
	if err != nil && (report.Last.Number == 0 || ctx.Err() != nil) {
		return report, err
	}
	data := p.Data(report.Last.Snapshot.Session().ID, report.Floor, err)
	page := web.Page{Title: data.Session + " · Pawl replay", Module: "replay-page.js", Styles: []string{"theme.css", "replay.css"}, Data: data}
	return report, errors.Join(err, page.Write(w))
}
