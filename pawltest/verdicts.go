package pawltest

import (
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// check answers a check as the host's hooks do, or else at random.
func (w *world) check(e effect.Check) signal.Checked {
	switch {
	case w.team != nil:
		return w.team.check(e)
	case e.Subject == snapshot.CheckAgent:
		return signal.Checked{Config: w.configOf(e.Snapshot.Run().Agent), Problem: sometimes(w.dice, 5, "it is not ready")}
	case w.hook != nil:
		return w.hook(e)
	case e.Subject == snapshot.CheckModel:
		return w.plan(e.Snapshot)
	}
	var verdicts []signal.Verdict
	for call := range e.Snapshot.Calls() {
		if w.chance(50) {
			verdicts = append(verdicts, signal.Verdict{
				Call: call.ID, Action: pick(w.dice, signal.ActionAllow, signal.ActionDeny, signal.ActionHold, signal.ActionFail),
				Reason: sometimes(w.dice, 50, "House rules."), Input: sometimes(w.dice, 30, `{"path":"b"}`, `{"path":"b"}`, "oops"),
				Detach: w.varied && w.chance(30),
			})
		}
	}
	return signal.Checked{Verdicts: snapshot.ListOf(verdicts...), Withheld: w.someCalls(), Stop: sometimes(w.dice, 30, "enough"), Problem: sometimes(w.dice, 60, "a field is missing")}
}

// configOf returns the config of the agent with a name, or else another under that name.
func (w *world) configOf(agent string) snapshot.Config {
	for i := range w.configs {
		if w.configs[i].Agent == agent {
			return w.configs[i]
		}
	}
	config := pick(w.dice, w.configs...)
	config.Agent = agent
	return config
}

func (w *world) plan(s snapshot.Snapshot) signal.Checked {
	answer := signal.Checked{
		Stop: sometimes(w.dice, 4, "enough"), Problem: sometimes(w.dice, 3, "the index is down"),
		Until: sometimes(w.dice, 8, w.now, w.now.Add(time.Minute)), Context: sometimes(w.dice, 50, w.text()),
	}
	answer.Plan.Model, answer.Plan.Narrow = sometimes(w.dice, 25, w.model("test:picked"), s.Model()), w.chance(40)
	for tool := range s.Input().Config.Tools.All() {
		if answer.Plan.Narrow && w.chance(50) {
			answer.Plan.Tools = answer.Plan.Tools.Append(tool.Name)
		}
	}
	return answer
}

// review returns the host's word on the reply that a job has streamed.
func (w *world) review(j *job, r *snapshot.Request) signal.Review {
	switch n := w.IntN(100); {
	case w.team != nil:
		return w.team.review(w.s, j.review)
	case !w.varied || n >= 10:
		return signal.Review{}
	case n < 1:
		return signal.Review{Problem: "it gives a secret away"}
	case n < 6:
		return signal.Review{Feedback: "Be polite."}
	default:
		blocks, _ := w.reply(r)
		return signal.Review{Rewritten: true, Blocks: new(snapshot.ListOf(blocks...))}
	}
}
