package agui

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/server/internal/adapter"
	"github.com/pawl/pawl/snapshot"
)

// messageKey is where a user's turn keeps the id that the client gave it.
const messageKey = "chat_message"

// A stream folds a view's events into a thread. Once it is live, it also sends them.
type stream struct {
	x               adapter.Exchange
	view            *runview.View
	threadID, runID string              // the client's
	posted          []*message          // what the client has, until the stream is live
	results         map[string]*message // the client's own, by call
	own             string              // the run that the request has submitted

	thread  thread
	replies int
	draft   map[string]*message // the reply in progress, by role
	open    *message            // the one of those that the client has been told is streaming

	started, live bool
	ended         *view.Run // the request's own run, or else the latest
	gone          runview.Why
}

func newStream(x adapter.Exchange, req *request) *stream {
	s := &stream{x: x, threadID: req.ThreadID, runID: req.RunID, results: map[string]*message{}, draft: map[string]*message{}}
	for _, m := range req.Messages {
		m.Content.parts = nil
		if s.posted = append(s.posted, &m); m.Role == tool {
			s.results[m.ToolCallID] = &m
		}
	}
	s.view = runview.All(s.take)
	return s
}

// keepResults adds the client's results to the thread ahead of the view, so that no
// snapshot takes them from the client meanwhile.
func (s *stream) keepResults(responses []runview.Response) {
	for _, r := range responses {
		if m := s.results[r.ID]; m != nil && r.Kind == snapshot.HoldClient {
			s.thread.add(m)
		}
	}
}

// start begins the response. A request with a message goes live only when that is a turn,
// since the client has it already, and after all that the run before may yet add.
func (s *stream) start() {
	s.x.Send(object{"type": "RUN_STARTED", "threadId": s.threadID, "runId": s.runID, "protocolVersion": version})
	if s.started, s.gone = true, ""; s.own == "" {
		s.goLive()
	} else {
		s.ended = nil
	}
}

func (s *stream) goLive() {
	if !s.live {
		s.live = true
		s.correct(s.posted)
		s.posted = nil
	}
}

func (s *stream) correct(client []*message) {
	if s.live {
		for _, event := range s.thread.corrections(client) {
			s.x.Send(event)
		}
	}
}

func (s *stream) send(event object) {
	if s.live {
		s.x.Send(event)
	}
}

// over reports whether what happens next is for another request to tell.
func (s *stream) over() bool { return s.gone != "" || s.own != "" && s.ended != nil }

func (s *stream) done() bool { return s.over() || s.view.AtRest() }

func (s *stream) take(run string, event runview.Event) {
	if s.over() {
		return
	}
	switch e := event.(type) {
	case runview.Input:
		s.input(run, &e.Turn)
	case runview.Outcome:
		told := object{"toolCallId": e.Call, "name": e.Name, "outcome": e.Outcome, "text": runview.ResultText(e.Outcome, e.Text, s.x.ProviderErrors())}
		m := s.thread.add(&message{ID: e.Call + ":outcome", Role: activity, ActivityType: outcomeType, Content: content{activity: told}})
		s.send(object{"type": "ACTIVITY_SNAPSHOT", "messageId": m.ID, "activityType": outcomeType, "content": told})
	case runview.Delta:
		s.delta(run, e)
	case runview.Discard:
		s.discard()
	case runview.Call:
		s.call(run, &e)
	case runview.Reply:
		s.closeOpen()
		s.replies++
		clear(s.draft)
	case runview.Progress:
		s.send(object{"type": "CUSTOM", "name": "pawl.progress", "value": object{"toolCallId": e.Call, "text": e.Text}})
	case runview.Result:
		e.Text = runview.ResultText(e.Outcome, e.Text, s.x.ProviderErrors())
		s.result(&e)
	case runview.End:
		if s.own == "" || s.own == run {
			s.ended = &e.Run
		}
	case runview.Gone:
		s.gone = e.Why
	}
}

func (s *stream) input(run string, turn *view.Turn) {
	if turn.Status == snapshot.TurnRuntime {
		return
	}
	had := s.thread
	s.thread.add(&message{ID: cmp.Or(turn.Metadata.Get(messageKey), turn.ID), Role: user, Content: contentOf(turn)})
	if s.correct(had); s.own != "" && s.own == run {
		s.goLive()
	}
}

// part returns the message of the reply in progress that has a role. Its id is the same
// in every stream, although the reply has no turn yet.
func (s *stream) part(run, role string) *message {
	if s.draft[role] == nil {
		s.draft[role] = s.thread.add(&message{ID: run + ":" + role + ":" + strconv.Itoa(s.replies), Role: role})
	}
	return s.draft[role]
}

func (s *stream) delta(run string, d runview.Delta) {
	role, prefix := assistant, "TEXT"
	if d.Type == snapshot.BlockReasoning {
		role, prefix = reasoning, "REASONING"
	}
	m := s.part(run, role)
	if m.Content.text = append(m.Content.text, d.Text...); !s.live {
		return
	}
	if s.open != m {
		s.closeOpen()
		if s.open = m; role == reasoning {
			s.send(object{"type": "REASONING_START", "messageId": m.ID})
		}
		s.send(object{"type": prefix + "_MESSAGE_START", "messageId": m.ID, "role": role})
	}
	s.send(object{"type": prefix + "_MESSAGE_CONTENT", "messageId": m.ID, "delta": d.Text})
}

func (s *stream) closeOpen() {
	switch m := s.open; {
	case m == nil:
	case m.Role == reasoning:
		s.send(object{"type": "REASONING_MESSAGE_END", "messageId": m.ID})
		s.send(object{"type": "REASONING_END", "messageId": m.ID})
	default:
		s.send(object{"type": "TEXT_MESSAGE_END", "messageId": m.ID})
	}
	s.open = nil
}

func (s *stream) discard() {
	s.closeOpen()
	had := slices.Clone(s.thread)
	s.thread = slices.DeleteFunc(s.thread, func(m *message) bool { return s.draft[m.Role] == m })
	clear(s.draft)
	s.correct(had)
}

func (s *stream) call(run string, c *runview.Call) {
	s.closeOpen()
	m, arguments := s.part(run, assistant), cmp.Or(c.RawInput, "{}")
	m.ToolCalls = append(m.ToolCalls, toolCall{c.ID, "function", function{c.Name, arguments}})
	s.send(object{"type": "TOOL_CALL_START", "toolCallId": c.ID, "toolCallName": c.Name, "parentMessageId": m.ID})
	s.send(object{"type": "TOOL_CALL_ARGS", "toolCallId": c.ID, "delta": arguments})
	s.send(object{"type": "TOOL_CALL_END", "toolCallId": c.ID})
}

func (s *stream) result(r *runview.Result) {
	m := &message{ID: r.Call.ID + ":result", Role: tool, ToolCallID: r.Call.ID, Content: content{text: []byte(r.Text)}, Metadata: metadata{"outcome": r.Outcome}}
	if r.Outcome != snapshot.OutcomeSuccess {
		m.Error = r.Text
	}
	// The client's message for a call keeps its id.
	kept := s.results[r.Call.ID]
	if kept != nil {
		m.ID = kept.ID
	}
	if s.started && slices.Contains(s.thread, kept) {
		same := kept.says(m)
		if *kept = *m; same {
			return
		}
	} else {
		s.thread.add(m)
	}
	s.send(object{"type": "TOOL_CALL_RESULT", "messageId": m.ID, "toolCallId": m.ToolCallID, "content": r.Text, "role": tool, "metadata": m.Metadata})
}

// finish says how the session stands, once the stream is done.
func (s *stream) finish() {
	s.goLive()
	s.closeOpen()
	outcome := object{"type": "success"}
	switch asks := s.view.Asks(); {
	case s.gone == runview.Stranded:
		s.send(failure(string(s.gone), "this server cannot drive the run, and no other is driving it"))
		return
	case !s.over() && len(asks) > 0:
		outcome = s.waiting(asks)
	case s.gone != "" || s.own != "" && s.ended == nil:
		outcome["type"] = cancelled
	case s.ended == nil || s.ended.Error == nil:
	case slices.Contains([]snapshot.ErrorKind{snapshot.Aborted, snapshot.Interrupted, snapshot.Superseded}, s.ended.Error.Kind):
		outcome["type"] = cancelled
	default:
		s.send(failure(string(s.ended.Error.Kind), runview.FaultText(s.ended.Error, s.x.ProviderErrors())))
		return
	}
	s.send(object{"type": "RUN_FINISHED", "threadId": s.threadID, "runId": s.runID, "outcome": outcome})
}

// waiting returns the outcome of a run that is held. That has room for interrupts or for
// the client's calls, so those calls wait until there are no interrupts.
func (s *stream) waiting(asks []runview.Ask) object {
	var interrupts []object
	var pending []string
	calls, edited, mayEdit := s.thread.calls(), false, s.x.MayEdit()
	for _, ask := range asks {
		if !isForClient(&ask) {
			interrupts = append(interrupts, interruptOf(&ask, mayEdit))
			continue
		}
		pending = append(pending, ask.Call)
		// The client must run what a hook or an approver has made of the arguments.
		if c, arguments := calls[ask.Call], cmp.Or(ask.Pending.RawInput, "{}"); c != nil && c.Function.Arguments != arguments {
			c.Function.Arguments, edited = arguments, true
		}
	}
	if edited {
		s.send(snapshotOf(s.thread))
	}
	if len(interrupts) > 0 {
		return object{"type": "interrupt", "interrupts": interrupts}
	}
	return object{"type": "success", "pendingToolCallIds": pending}
}
