package server

import (
	"errors"
	"net/http"
	"strings"

	"github.com/pawl/pawl"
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

// chatMessages gives the live branch. A chat that has no session yet has no messages.
func (x *exchange) chatMessages() error {
	var body struct {
		Messages []*uistream.Stored `json:"messages"`
		Running  string             `json:"running,omitzero"`
	}
	history := uistream.NewHistory(x.chatClient())
	snap, err := x.session.Snapshot(x.ctx)
	if last := x.r.URL.Query().Get("last"); err == nil && last != "" && last == snap.Run().ID && snap.Run().Invalidated == 0 {
		x.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// A run that began meanwhile would be shown in part, with nothing to say so.
	for err == nil {
		was := snap
		history = uistream.NewHistory(x.chatClient())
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
	if snap.Phase().Active() {
		body.Running = snap.Session().Run
	}
	body.Messages = history.Messages()
	return x.respond(http.StatusOK, body)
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

// resumeChat replays a run from its start, as useChat expects: the one that is named, or else
// the one under way.
func (x *exchange) resumeChat() error {
	if run := x.r.URL.Query().Get("run"); run != "" {
		return x.reply(run, uistream.Message{})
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
	if err != nil {
		return err
	}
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
	return nil
}
