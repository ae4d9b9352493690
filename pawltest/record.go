package pawltest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// Record makes a golden file for [Rerun], unless there is one at path: delete
// it to record again. It gives play a new session of an agent with this model
// and these options, whose tools really run, and then exports that session. If
// play fails, no file is written. To complete a step, play uses [pawl.Session.Agent].
func Record(ctx context.Context, path string, play func(*pawl.Session) error, model driver.Model, opts ...pawl.Option) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	backend, ref := inmem.New(), store.Ref{Namespace: agent.NewSpec(nil, agent.Options(opts)).Namespace, Name: "recorded"}
	recorder := pawl.New(model, append(slices.Clip(opts), pawl.Store(backend))...)
	if err := errors.Join(play(recorder.Session(ref.Name)), recorder.Close(ctx)); err != nil {
		return err
	}
	var export bytes.Buffer
	if err := replay.Export(ctx, &export, backend, ref); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, export.Bytes(), 0o600)
}
