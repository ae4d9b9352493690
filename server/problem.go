package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// retryAfter is how many seconds a client should wait after a 429 or a 503.
const retryAfter = "1"

// A problem is an error as the client sees it.
type problem struct {
	status  int
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Run     string `json:"run,omitzero"`
	Digest  string `json:"digest,omitzero"`
}

func (p problem) Error() string { return p.Message }

func refuse(status int, kind, format string, args ...any) problem {
	return problem{status: status, Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid", format, args...)
}

func statusOf(code effect.Code) int {
	switch code {
	case effect.Invalid:
		return http.StatusBadRequest
	case effect.Forbidden:
		return http.StatusForbidden
	case effect.Unknown:
		return http.StatusNotFound
	case effect.Expired:
		return http.StatusGone
	default:
		return http.StatusConflict
	}
}

// problemOf says what the client may know of an error, and logs the rest.
func (x *exchange) problemOf(err error) problem {
	if p, ok := errors.AsType[problem](err); ok {
		return p
	}
	if errors.Is(err, agent.ErrUnresolved) { // before the rest, since a resolver's error can wrap any of them
		x.log(err)
		return refuse(http.StatusServiceUnavailable, "unresolved", "%v; the server's log says why", agent.ErrUnresolved)
	}
	if r, ok := errors.AsType[effect.Reject](err); ok {
		status := statusOf(r.Code)
		if r.Full {
			status = http.StatusTooManyRequests
		}
		return problem{status, string(r.Code), fmt.Sprintf("%.500s", r.Message), r.Run, r.Digest}
	}
	switch {
	case errors.Is(err, pawl.ErrStranded):
		return refuse(http.StatusConflict, "stranded", "%.500s", err)
	case errors.Is(err, pawl.ErrQuota):
		return refuse(http.StatusTooManyRequests, "quota", "%v", err)
	case errors.Is(err, pawl.ErrOverloaded):
		return refuse(http.StatusServiceUnavailable, "overloaded", "%v", pawl.ErrOverloaded)
	case errors.Is(err, pawl.ErrNotFound):
		return refuse(http.StatusNotFound, "not_found", "%v", err)
	case errors.Is(err, pawl.ErrWithdrawn):
		return refuse(http.StatusGone, "withdrawn", "%v", err)
	case errors.Is(err, journal.ErrMoved):
		return refuse(http.StatusConflict, string(effect.Stale), "%v", journal.ErrMoved)
	case errors.Is(err, store.ErrUnavailable):
		x.handler.opts.Logger.WarnContext(x.ctx, "pawl: the store is unavailable", "route", x.r.Pattern, "error", err)
		return refuse(http.StatusServiceUnavailable, "unavailable", "the store is unavailable; try again")
	case x.ctx.Err() != nil || errors.Is(err, driver.ErrClosed) || errors.Is(err, driver.ErrStopped) || errors.Is(err, store.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "unavailable", "this server cannot do that now; try again")
	default:
		x.log(err)
		return refuse(http.StatusInternalServerError, "internal", "the server failed; its log says why")
	}
}

func (x *exchange) log(err error) {
	x.handler.opts.Logger.ErrorContext(x.ctx, "pawl: cannot serve a request", "route", x.r.Pattern, "error", err)
}

func (x *exchange) fail(err error) {
	p := x.problemOf(err)
	if spent, ok := errors.AsType[*pawl.QuotaError](err); ok {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(max(time.Until(spent.Until), 0)/time.Second)+1))
	} else if p.status == http.StatusServiceUnavailable || p.status == http.StatusTooManyRequests {
		x.w.Header().Set("Retry-After", retryAfter)
	}
	if p.status != http.StatusConflict {
		x.abandonBody()
	}
	_ = x.respond(p.status, map[string]problem{"error": p}) // strings always encode
}

// abandonBody keeps net/http from waiting for the rest of the body before it answers.
func (x *exchange) abandonBody() {
	if x.r.ContentLength != 0 && x.r.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close")
	}
}
