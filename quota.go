package pawl

import (
	"context"

	"github.com/pawl/pawl/internal/agent"
)

// A Quota limits a namespace, or one principal in it. A zero field is no limit.
type Quota struct {
	// Runs is how many of its runs each process drives at once. The others wait.
	Runs int

	// Tokens and Cost are what it may spend in a period, in all processes, counted as
	// in [snapshot.Limits]. After that its inputs are refused with a [*QuotaError].
	// Those that were accepted before still run, so give each run [Limits] too.
	Tokens, Cost int64

	// Monthly makes the period a calendar month, and not a day. Both are in UTC.
	Monthly bool
}

// ErrQuota matches any [*QuotaError].
var ErrQuota = agent.ErrQuota

// A QuotaError says that an input was refused because a quota is used up. Its fields
// Namespace and Principal say whose quota that is, and Principal is empty for the
// namespace's own. Limit is "tokens" or "cost", and Until is the time when the next
// period begins.
type QuotaError = agent.QuotaError

// Quotas sets the function that gives the quotas of an input's namespace and of its
// principal. An input without a principal has only the first. The function is asked
// for each input and whenever a run is taken up, so it should be quick. Its error
// refuses the input, or leaves the run as it is.
func Quotas(of func(ctx context.Context, namespace, principal string) (ofNamespace, ofPrincipal Quota, err error)) Option {
	return option(func(s *agent.Spec) {
		if s.Quotas = nil; of != nil {
			s.Quotas = func(ctx context.Context, namespace, principal string) (agent.Quota, agent.Quota, error) {
				ofNamespace, ofPrincipal, err := of(ctx, namespace, principal)
				return agent.Quota(ofNamespace), agent.Quota(ofPrincipal), err
			}
		}
	})
}
