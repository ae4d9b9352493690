package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/whatif"
)

// maxTrials bounds the what-ifs that one handler has under way.
const maxTrials = 4

// A trialForm is what today's agent has, of all that a what-if can change.
type trialForm struct {
	System string   `json:"system"`
	Model  string   `json:"model"`
	Models []string `json:"models"`
	Tools  []string `json:"tools"`

	agent string
}

// A trialRequest says where a what-if starts, and what it changes.
type trialRequest struct {
	Run     string   `json:"run"`
	Request int      `json:"request"`
	System  *string  `json:"system"`
	Model   string   `json:"model"`
	Tools   []string `json:"tools"` // to keep, unless nil
}

// takeTrial checks that the caller may make a what-if, and counts one until release is called.
func (x *exchange) takeTrial() (release func(), err error) {
	if err := cmp.Or(x.need(Inspect, x.session.ID()), x.need(WhatIf, x.session.ID())); err != nil {
		return nil, err
	}
	trials := x.handler.capacity.trials
	if !trials.TryAcquire(1) {
		return nil, refuse(http.StatusServiceUnavailable, "overloaded", "this server has its limit of %d what-ifs under way; try again", maxTrials)
	}
	return func() { trials.Release(1) }, nil
}

func (x *exchange) whatIfForm() error {
	release, err := x.takeTrial()
	if err != nil {
		return err
	}
	defer release()
	request, err := x.number("request", 0, 1, 1<<30)
	if err != nil {
		return err
	}
	form, err := x.formAt(x.r.URL.Query().Get("run"), request)
	if err != nil {
		return err
	}
	return x.respond(http.StatusOK, form)
}

// formAt describes the agent that would take a recorded model call today.
func (x *exchange) formAt(run string, request int) (form trialForm, _ error) {
	snap, err := x.session.Snapshot(x.ctx)
	if err != nil {
		return form, err
	}
	if parent := snap.Session().Parent.Session; parent != "" { // the trial would have the parent's agent
		return form, invalid("this is a sub-agent's session; make the what-if of its parent, %s", parent)
	}
	session, err := recorded.Read(x.ctx, replay.Stored(x.session.Store()), recorded.Query{Run: run, Request: max(request, 1)})
	if errors.Is(err, replay.ErrNotFound) {
		return form, refuse(http.StatusNotFound, "not_found", "%.500s", err)
	} else if err != nil {
		return form, err
	}
	host := agent.Inspect(agent.Option(x.agent.Options()))
	defer host.Loop.Close(x.ctx)
	today, err := host.Recorded(x.ctx, session.Parts[0].Identity(x.caller.Namespace))
	if err != nil {
		return form, err
	}
	if today.Model == nil {
		return form, invalid("this server has no model for the run's agent")
	}
	form = trialForm{System: today.Config.System, Model: today.Config.Model.Name, Tools: []string{}, agent: today.Config.Agent}
	for _, model := range slices.Concat([]driver.Model{today.Model}, today.Fallbacks, today.Alternatives) {
		if name := model.Describe().Name; !slices.Contains(form.Models, name) {
			form.Models = append(form.Models, name)
		}
	}
	for tool := range today.Config.Tools.All() {
		form.Tools = append(form.Tools, tool.Name)
	}
	return form, nil
}

func (x *exchange) whatIf() error {
	release, err := x.takeTrial()
	if err != nil {
		return err
	}
	defer release()
	var body trialRequest
	if err := x.decode(&body, true); err != nil {
		return err
	}
	if body.Request < 0 {
		return invalid("request counts from 1")
	}
	form, err := x.formAt(body.Run, body.Request)
	if err != nil {
		return err
	}
	if body.Model != "" && !slices.Contains(form.Models, body.Model) {
		return invalid("the agent has no model named %.140q", body.Model)
	}
	for _, name := range body.Tools {
		if !slices.Contains(form.Tools, name) {
			return invalid("the agent has no tool named %.140q", name)
		}
	}

	ctx, stop := context.WithCancel(x.ctx)
	defer stop()
	go func() {
		select {
		case <-x.handler.draining:
			stop()
		case <-ctx.Done():
		}
	}()
	c := whatif.Stored(x.session.Store())
	c.Run, c.Request, c.OneRun = body.Run, body.Request, true
	report, err := whatif.Eval{Agent: x.agent, Options: []pawl.Option{body.option(&form)}}.Run(ctx, c)
	if err != nil {
		return driver.ErrStopped
	}
	if err := report.Results[0].Err; err != nil && !errors.Is(err, snapshot.ModelFailed) {
		return err // whose text may not be for the client
	}
	return x.respond(http.StatusOK, report)
}

// option makes the changes to the form's agent, and not to any that the run moves to.
func (r *trialRequest) option(form *trialForm) pawl.Option {
	return pawl.Option(agent.NewOption(func(s *agent.Spec) {
		if s.Config.Agent != form.agent {
			return
		}
		if r.System != nil {
			s.Config.System, s.Instructions = *r.System, nil
		}
		s.BeforeModel = append(s.BeforeModel, func(_ context.Context, call *agent.ModelCall) error {
			if r.Model != "" && r.Model != form.Model {
				call.Model = r.Model
			}
			call.Tools = slices.DeleteFunc(call.Tools, func(name string) bool {
				return r.Tools != nil && slices.Contains(form.Tools, name) && !slices.Contains(r.Tools, name)
			})
			return nil
		})
	}))
}
