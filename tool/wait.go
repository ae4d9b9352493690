package tool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/internal/token"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Errors of steps. A wait that has run out matches effect.Expired.
var (
	// ErrWaiting says that a step has to wait. The tool's function should return it, and is
	// run again when the wait is over. Every later step returns it too, and does nothing.
	ErrWaiting = errors.New("the call is waiting")

	// ErrDenied says that a person has denied an [Approval], or a hook a sub-agent's task.
	ErrDenied = errors.New("denied")
)

// Sleep is a step that waits for d. No process holds the call meanwhile.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	_, err := take(ctx, signal.BeginStep{Name: name, Kind: snapshot.StepSleep, Wait: d}, nil)
	return err
}

// Approval is a step that waits, in every mode, until a person approves. It is decided like
// any call, by an id such as "c1:name". [Timeout] sets its expiry, in place of the agent's.
func Approval(ctx context.Context, name, prompt string, opts ...Option) error {
	sig := describe(name, snapshot.StepApproval, opts)
	sig.Text = prompt
	_, err := take(ctx, sig, nil)
	return err
}

// Await is a step that waits for the outside, such as a webhook. It calls send once, as
// [Step] would, to hand out a token that cannot be guessed and is stored nowhere. Whoever has
// the token gives the step its result with pawl's Agent.Complete, even before send returns.
//
// That result is a T as JSON, or a string as it is. One with a value of the wrong kind is
// refused, and the step waits on. [Timeout] sets the expiry, which is
// otherwise that of the agent's approvals. A sub-agent's tool cannot wait for the outside.
func Await[T any](ctx context.Context, name string, send func(ctx context.Context, token string) error, opts ...Option) (T, error) {
	req := Request(ctx)
	secret := token.New(token.Place{Namespace: req.Namespace, Session: req.Caller.Session, Step: req.Call.ID + ":" + name})
	sig := describe(name, snapshot.StepOutside, opts)
	if !isText[T]() {
		sig.Output.Schema = schema.Lenient[T]()
	}
	sig.Token = token.Hash(secret)
	step, err := take(ctx, sig, func(ctx context.Context) (string, error) {
		defer func() {
			if v := recover(); v != nil {
				panic(token.Hide(fmt.Sprint(v), secret)) // its text is stored
			}
		}()
		if err := send(ctx, secret); err != nil {
			return "", stepError{token.Hide(err.Error(), secret), err}
		}
		return "", nil
	})
	return valueOf[T](&step, err)
}

// Delegate is a step that gives a task to one of the agent's sub-agents, and returns its
// reply. For any T but a string, the reply has to match T's schema.
func Delegate[T any](ctx context.Context, name, agent, task string) (value T, err error) {
	sig := signal.BeginStep{Name: name, Kind: snapshot.StepAgent, Agent: agent, Text: task}
	if isText[T]() {
		step, err := take(ctx, sig, nil)
		return valueOf[T](&step, err)
	}
	out, err := schema.OutputOf[T]()
	if err != nil {
		return value, err
	}
	sig.Output = out.Asked()
	step, err := take(ctx, sig, nil)
	if err != nil {
		return value, err
	}
	if value, err = out.Read(step.Call.Result.Text); err != nil {
		err = fmt.Errorf("the result of step %s is not a %T: %w", step.Call.ID, value, err)
	}
	return value, err
}
