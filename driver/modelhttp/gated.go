package modelhttp

import (
	"context"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/internal/gate"
	"github.com/pawl/pawl/snapshot"
)

// Gated returns a model whose calls are paced as those of Pawl's own drivers are. A
// failure with the status 429 pauses them all and lets fewer through at once. A call
// is made again if it was refused only because of the others, or if [ConnectionError] says that
// this machine had no file or port for it. If maxCalls is positive, it bounds the calls
// at once.
//
// Models with the same name and account share a gate. The account is whatever the
// provider limits, such as its address and the key.
func Gated(model driver.Model, account string, maxCalls int) driver.Model {
	return gated{model, gate.For(maxCalls, model.Describe().Name, account)}
}

type gated struct {
	driver.Model
	gate *gate.Gate
}

func (g gated) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (end snapshot.Completion, err error) {
	err = g.gate.Do(ctx, req.Session, func() (begun bool, err error) {
		end, err = g.Model.Stream(ctx, req, func(delta snapshot.Delta) {
			begun = true
			emit(delta)
		})
		return begun, err
	})
	return end, err
}
