package server

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/server/internal/uistream"
	"github.com/pawl/pawl/snapshot"
)

// featuresHeader lists the chunks that a client has beyond those of the AI SDK's version 6.
const featuresHeader = "Pawl-Chat-Features"

func (x *exchange) chatClient() uistream.Client {
	return uistream.Client{
		ResetStep:      strings.Contains(x.r.Header.Get(featuresHeader), "reset-step"),
		ProviderErrors: x.handler.opts.ProviderErrors,
	}
}

// chatMessages gives the live branch, or as much of its end as fits a page. A chat that
// has no session yet has no messages.
func (x *exchange) chatMessages() error {
	var body struct {
		Messages []*uistream.Stored `json:"messages"`
		Running  string             `json:"running,omitzero"`
		Earlier  int                `json:"earlier,omitzero"`
	}
	before, err := x.number("before", 0, 1, math.MaxInt32)
	if err != nil {
		return err
	}
	history := uistream.NewHistory(x.chatClient(), before, x.pageBytes())
	snap, err := x.session.Snapshot(x.ctx)
	if err == nil && before == 0 && isCurrent(snap, x.r.URL.Query()) {
		x.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// A run that began meanwhile would be shown in part, with nothing to say so.
	for err == nil {
		was := snap
		history = uistream.NewHistory(x.chatClient(), before, x.pageBytes())
		if err = runview.History(x.ctx, x.session, func(run string, e runview.Event) { history.Take(run, x.withAsk(e)) }); err == nil {
			snap, err = x.session.Snapshot(x.ctx)
		}
		if snap.Session().Run == was.Session().Run {
			snap = was
			break
		}
	}
	if err != nil && !errors.Is(err, pawl.ErrNotFound) {
		return err
	}
	// If it has ended since, a replay does no harm.
	if snap.Phase().Active() && !snap.Input().Compact {
		body.Running = snap.Session().Run
	}
	body.Messages, body.Earlier = history.Messages()
	return x.respond(http.StatusOK, body)
}

// isCurrent reports whether a client has the latest run's message, and shows no approval
// that has ended.
func isCurrent(snap snapshot.Snapshot, client url.Values) bool {
	latest := snap.Run().ID
	if snap.Input().Compact { // which has no message
		latest = snap.Context().Last().Run
	}
	asked := strings.Fields(client.Get("asked"))
	for call := range snap.Pending() {
		if call.Hold.Kind != snapshot.HoldClient {
			asked = slices.DeleteFunc(asked, func(id string) bool { return id == call.ID })
		}
	}
	return latest != "" && latest == client.Get("last") && snap.Run().Invalidated == 0 && len(asked) == 0
}

// withAsk marks a denial that a person was asked for. A transcript does not tell that from a hook's.
func (x *exchange) withAsk(e runview.Event) runview.Event {
	result, ok := e.(runview.Result)
	if !ok || result.Outcome != snapshot.OutcomeDenied {
		return e
	}
	if record, err := x.session.Call(x.ctx, result.Call.ID); err == nil && record.Call.Hold.Kind.ForPerson() {
		result.Asked = result.Call.ID
	}
	return result
}

// resumeChat replays a message from its start, as useChat expects: the one that has a run's id
// among the chat's messages, or else all of the run under way.
func (x *exchange) resumeChat() error {
	if run := x.r.URL.Query().Get("run"); run != "" {
		at, err := runview.LastInput(x.ctx, x.session, run)
		if err == nil {
			x.replyFrom(at, run, uistream.Message{})
		}
		return err
	}
	snap, err := x.session.Snapshot(x.ctx)
	switch {
	case err != nil && !errors.Is(err, pawl.ErrNotFound):
		return err
	case snap.Phase().Active():
		return x.reply(snap.Run().ID, uistream.Message{})
	default:
		x.w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

// reply streams a run as an assistant's message, less what the client has.
func (x *exchange) reply(run string, had uistream.Message) error {
	at, err := runview.Start(x.ctx, x.session, run)
	if err == nil {
		x.replyFrom(at, run, had)
	}
	return err
}

func (x *exchange) replyFrom(at feed.Cursor, run string, had uistream.Message) {
	s := x.stream()
	x.w.Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
	reply := uistream.Start(run, had, x.chatClient(), func(chunk uistream.Chunk) { s.send(s.buffer, chunk) })
	shown := runview.Of(run, had.Calls(), reply.Take)
	switch err := s.follow(at, shown.Done, shown.Take); {
	case err != nil:
		reply.Fail(x.problemOf(err).Message)
	case !shown.Done():
		reply.Fail("the server is shutting down; resume the stream to get the rest")
	}
	s.write([]byte("data: [DONE]\n\n"))
}
