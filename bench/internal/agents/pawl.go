package agents

import (
	"context"
	"errors"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/tool"
)

// Pawl has the default store, which keeps the journal of every run in a sample.
var Pawl = Runtime{"pawl", func(s *script) (agent, error) { return buildPawl(s) }}

// PawlOn is Pawl on the store that open returns, and closes it after each sample.
func PawlOn(name string, open func() (store.Backend, error)) Runtime {
	return Runtime{name, func(s *script) (agent, error) {
		backend, err := open()
		if err != nil {
			return agent{}, err
		}
		a, err := buildPawl(s, pawl.Store(backend))
		return agent{run: a.run, close: func() error { return errors.Join(a.close(), backend.Close()) }}, err
	}}
}

// PawlOnPostgres is Pawl on a schema, with the store's default settings.
func PawlOnPostgres(schema Schema) Runtime {
	return PawlOn("pawl", func() (store.Backend, error) { return postgres.Open(context.Background(), schema.URL) })
}

func buildPawl(s *script, opts ...pawl.Option) (agent, error) {
	ctx := context.Background()
	a := pawl.New(pawlModel{s}, append(opts,
		pawl.Tools(tool.New(toolName, toolAbout, s.lookup)), pawl.Limits(snapshot.Limits{Steps: s.Rounds + 1}))...)
	session := a.NewSession
	if s.History > 0 {
		turns := make([]snapshot.Turn, s.History)
		for i := range turns {
			role := [...]snapshot.Role{snapshot.RoleUser, snapshot.RoleAssistant}[i%2]
			turns[i] = snapshot.Turn{Role: role, Blocks: snapshot.ListOf(snapshot.Text(message))}
		}
		long := a.NewSession()
		if err := long.Seed(ctx, turns...); err != nil {
			return agent{}, err
		}
		session = func() *pawl.Session { return long }
	}
	return agent{
		start: func() (func() (seen, error), error) { return startPawl(ctx, session()) },
		run: func() (seen, error) {
			wait, err := startPawl(ctx, session())
			if err != nil {
				return seen{}, err
			}
			return wait()
		},
		close: func() error { return a.Close(ctx) },
	}, nil
}

func startPawl(ctx context.Context, session *pawl.Session) (wait func() (seen, error), err error) {
	var got seen
	unsubscribe := session.Subscribe(func(event effect.Event) {
		switch e := event.(type) {
		case effect.TextDelta:
			got.text += len(e.Text)
		case effect.ToolFinished:
			if e.Call.Result.Text == answer {
				got.results++
			}
		}
	})
	run, err := session.Submit(ctx, pawl.Input{Text: prompt})
	return func() (seen, error) {
		defer unsubscribe()
		_, err := run.Wait(ctx)
		return got, err
	}, err
}

type pawlModel struct{ *script }

func (pawlModel) Describe() snapshot.Model { return snapshot.Model{Name: "script"} }

func (m pawlModel) Stream(_ context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	_, deltas, calls := m.reply(req.Turns.Len(), 2)
	for range deltas {
		emit(snapshot.Delta{Block: snapshot.Block{Type: snapshot.BlockText, Text: m.Piece}})
	}
	m.gate.wait()
	finish := snapshot.FinishStop
	for i, id := range calls {
		finish = snapshot.FinishToolCalls
		emit(snapshot.Delta{Index: 1 + i, Block: snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: id, Name: toolName, Text: arguments}})
	}
	return snapshot.Completion{Finish: finish}, nil
}
