package whatif

import (
	"fmt"
	"io"
	"strings"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/internal/web"
	"github.com/pawl/pawl/snapshot"
)

// Status says what came of a case.
type Status string

// The statuses.
const (
	// Same means that the calls and the endings are as recorded, or as expected.
	Same Status = "same"

	// Changed means that they are not. The Differences of the last comparison say how.
	Changed Status = "changed"

	// Failed means that the recording, the agent, the model or a scorer gave an error.
	Failed Status = "failed"

	// Skipped means that the budget was spent, the eval was stopped, or there was nothing
	// to try.
	Skipped Status = "skipped"
)

// A Result is what came of one case.
type Result struct {
	Case   string `json:"case"`
	Status Status `json:"status"`

	// Error says why the case failed or was skipped.
	Error string `json:"error,omitzero"`

	Comparisons []Comparison `json:"comparisons,omitzero"`

	// Err is the error whose text is in Error.
	Err error `json:"-"`
}

// A Report is what came of an eval. It is also its own JSON form.
type Report struct {
	// Same, Changed, Failed and Skipped count the cases with each [Status].
	Same    int `json:"same"`
	Changed int `json:"changed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`

	// Compared counts the comparisons whose trial did not end at a call that the recording
	// lacks. Recorded and Trial add up the usage of only those, so that both stand for the
	// same work.
	Compared int            `json:"compared"`
	Recorded snapshot.Usage `json:"recorded"`
	Trial    snapshot.Usage `json:"trial"`

	// Spent is the usage of the whole eval, including its judges.
	Spent snapshot.Usage `json:"spent"`

	Scores  []Mean   `json:"scores,omitzero"`
	Results []Result `json:"results"`
}

// A Mean is the mean of one scorer's scores, over the comparisons that it rated.
type Mean struct {
	Name          string `json:"name"`
	ModelLabelled bool   `json:"model_labelled"`
	Count         int    `json:"count"`

	// Recorded is nil if the cases are prompts.
	Recorded *float64 `json:"recorded,omitzero"`

	Trial float64 `json:"trial"`
}

func summarise(results []Result, scorers []Scorer, spent snapshot.Usage) Report {
	r := Report{Results: results, Spent: spent}
	counts := map[Status]*int{Same: &r.Same, Changed: &r.Changed, Failed: &r.Failed, Skipped: &r.Skipped}
	var all []*Comparison
	for _, result := range results {
		*counts[result.Status]++
		for i := range result.Comparisons {
			c := &result.Comparisons[i]
			if all = append(all, c); c.Recorded != nil && c.Trial.Ending != otherCall {
				r.Compared, r.Recorded, r.Trial = r.Compared+1, r.Recorded.Add(c.Recorded.Usage), r.Trial.Add(c.Trial.Usage)
			}
		}
	}
	for _, scorer := range scorers {
		if mean := meanOf(scorer, all); mean.Count > 0 {
			r.Scores = append(r.Scores, mean)
		}
	}
	return r
}

func meanOf(scorer Scorer, comparisons []*Comparison) Mean {
	mean := Mean{Name: scorer.Name, ModelLabelled: scorer.ModelLabelled}
	var recorded, recordings float64
	for _, c := range comparisons {
		if score, ok := c.Trial.Scores[scorer.Name]; ok {
			if mean.Count, mean.Trial = mean.Count+1, mean.Trial+score.Value; c.Recorded != nil {
				recorded, recordings = recorded+c.Recorded.Scores[scorer.Name].Value, recordings+1
			}
		}
	}
	if mean.Trial /= float64(max(mean.Count, 1)); recordings > 0 {
		mean.Recorded = new(recorded / recordings)
	}
	return mean
}

// OK reports whether every case was tried, and none has changed.
func (r Report) OK() bool { return r.Changed+r.Failed+r.Skipped == 0 }

// HTML writes the report as one page that needs nothing else, with each trial beside its recording.
func (r Report) HTML(w io.Writer) error {
	return web.Page{Title: "Pawl what-if", Module: "whatif.js", Styles: []string{"theme.css", "whatif.css"}, Data: r}.Write(w)
}

// String returns the report as text: the cases that are not the same, and then the totals.
// The only case of a report is shown in full.
func (r Report) String() string {
	var w strings.Builder
	for _, result := range r.Results {
		if result.Status != Same || len(r.Results) == 1 {
			result.write(&w, len(r.Results) == 1)
		}
	}
	fmt.Fprintf(&w, "%d changed, %d the same, %d failed, %d skipped\n", r.Changed, r.Same, r.Failed, r.Skipped)
	for _, mean := range r.Scores {
		fmt.Fprintf(&w, "score %s: ", mean.Name)
		if mean.Recorded != nil {
			fmt.Fprintf(&w, "%.2f recorded, ", *mean.Recorded)
		}
		fmt.Fprintf(&w, "%.2f in the trials (mean of %d", mean.Trial, mean.Count)
		if mean.ModelLabelled {
			w.WriteString(", model-labelled")
		}
		w.WriteString(")\n")
	}
	if r.Compared > 0 {
		fmt.Fprintf(&w, "recorded: %s\ntrials:   %s (%s, over the %d that ran to an end)\n", usageText(r.Recorded), usageText(r.Trial), change(r.Recorded, r.Trial), r.Compared)
	}
	fmt.Fprintf(&w, "spent:    %s", usageText(r.Spent))
	return w.String()
}

func (r *Result) write(w *strings.Builder, inFull bool) {
	fmt.Fprintf(w, "%s: %s\n", r.Case, r.Status)
	for _, c := range r.Comparisons {
		if !inFull && len(c.Differences) == 0 {
			continue
		}
		if c.Recorded != nil {
			fmt.Fprintf(w, "  run %s, from request %d: ", c.Run, c.Request)
		} else {
			w.WriteString("  prompt: ")
		}
		fmt.Fprintln(w, short(c.Prompt))
		if len(c.SetupChanges) > 0 && inFull {
			fmt.Fprintf(w, "  with another: %s\n", strings.Join(c.SetupChanges, ", "))
		}
		for _, difference := range c.Differences {
			fmt.Fprintf(w, "  ! %s\n", difference)
		}
		if inFull {
			c.Recorded.write(w, "recorded")
			c.Trial.write(w, "trial")
		}
	}
	if r.Error != "" {
		fmt.Fprintf(w, "  %s\n", short(r.Error))
	}
	w.WriteString("\n")
}

func (s *Side) write(w *strings.Builder, title string) {
	if s == nil {
		return
	}
	fmt.Fprintf(w, "  %s (%s): ends as %s; %s\n", title, s.Model, s.Ending, usageText(s.Usage))
	for _, call := range s.Calls {
		mark := " "
		if call.Differs {
			mark = "!"
		}
		fmt.Fprintf(w, "    %s %s %s -> %s\n", mark, call.Name, short(call.Input), short(call.Result))
	}
	if s.Text != "" {
		fmt.Fprintf(w, "      %s\n", strings.ReplaceAll(s.Text, "\n", "\n      "))
	}
}

func short(text string) string { return strings.Join(strings.Fields(clip.Middle(text, 400)), " ") }

func usageText(u snapshot.Usage) string {
	if u == (snapshot.Usage{}) {
		return "nothing"
	}
	return view.UsageText(u)
}

// change says by how much one usage differs from another.
func change(from, to snapshot.Usage) string {
	text := fmt.Sprintf("%+d tokens", tokens(to)-tokens(from))
	if all := from.Add(to); all.Input.Provenance == snapshot.Estimated || all.Output.Provenance == snapshot.Estimated {
		text = "about " + text
	}
	if from.Cost.Known() && to.Cost.Known() && from.Currency == to.Currency {
		text += ", "
		if from.Add(to).Cost.Provenance == snapshot.Estimated {
			text += "about "
		}
		if to.Cost.Value >= from.Cost.Value {
			text += "+"
		}
		text += view.CostText(snapshot.Figure{Value: to.Cost.Value - from.Cost.Value, Provenance: snapshot.Reported}, to.Currency)
	}
	return text
}
