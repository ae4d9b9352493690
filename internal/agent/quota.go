package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Quota is a pawl.Quota.
type Quota struct {
	Runs         int
	Tokens, Cost int64
	Monthly      bool
}

// Quotas gives the quotas of a namespace and of one of its principals.
type Quotas func(ctx context.Context, namespace, principal string) (ofNamespace, ofPrincipal Quota, err error)

// ErrQuota is pawl.ErrQuota.
var ErrQuota = errors.New("the quota is used up")

// A QuotaError says that an input was refused because a quota is used up.
type QuotaError struct {
	Namespace string
	Principal string    // empty if the quota is the namespace's
	Limit     string    // "tokens" or "cost"
	Until     time.Time // when the next period begins
}

func (e *QuotaError) Error() string {
	whose := "the namespace"
	if e.Principal != "" {
		whose = fmt.Sprintf("the principal %.140q", e.Principal)
	}
	return fmt.Sprintf("%s has used up its quota of %s until %s", whose, e.Limit, e.Until.Format(time.RFC3339))
}

// Unwrap returns ErrQuota.
func (e *QuotaError) Unwrap() error { return ErrQuota }

// period returns the start and the end of the quota's day or month, in UTC.
func (q Quota) period(now time.Time) (start, end time.Time) {
	year, month, day := now.UTC().Date()
	if q.Monthly {
		start = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	}
	start = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	return start, start.AddDate(0, 0, 1)
}

// reached returns the name of a limit that a sum has reached, or "".
func (q Quota) reached(sum journal.Sum) string {
	if q.Tokens > 0 && sum.Usage.Input.Value+sum.Usage.Output.Value >= q.Tokens {
		return "tokens"
	}
	for _, cost := range sum.Costs {
		if q.Cost > 0 && cost.Value >= q.Cost {
			return "cost"
		}
	}
	return ""
}

// HasQuotas reports whether what is spent may count against a quota.
func (h *Host) HasQuotas() bool { return h.spec.Quotas != nil }

// quotas asks the host. An input without a principal has only its namespace's quota.
func (h *Host) quotas(ctx context.Context, namespace, principal string) (ofNamespace, ofPrincipal Quota, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("it panicked: %v", v)
		}
		if err != nil {
			err = fmt.Errorf("%w: the function for quotas failed: %w", ErrUnresolved, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	if ofNamespace, ofPrincipal, err = h.spec.Quotas(ctx, namespace, principal); principal == "" {
		ofPrincipal = Quota{}
	}
	return ofNamespace, ofPrincipal, err
}

func (h *Host) runQuota(ctx context.Context, namespace, principal string) (int, int, error) {
	ofNamespace, ofPrincipal, err := h.quotas(ctx, namespace, principal)
	return ofNamespace.Runs, ofPrincipal.Runs, err
}

// CheckQuotas returns a [*QuotaError] if a submit or a revision is from somebody who
// may spend no more. One that was accepted before under its key spends nothing.
func (h *Host) CheckQuotas(ctx context.Context, ref store.Ref, sig signal.Signal) error {
	if !h.HasQuotas() {
		return nil
	}
	submit, _ := owner.SubmitOf(sig)
	ofNamespace, ofPrincipal, err := h.quotas(ctx, ref.Namespace, submit.Principal)
	if err == nil {
		err = h.checkQuota(ctx, ofPrincipal, ref.Namespace, submit.Principal)
	}
	if err == nil {
		err = h.checkQuota(ctx, ofNamespace, ref.Namespace, "")
	}
	if errors.Is(err, ErrQuota) && submit.Key != "" {
		if prior, err := h.journal(ref).Prior(ctx, submit.Key); err != nil || prior.Run != "" {
			return err
		}
	}
	return err
}

const (
	// Adding up what was spent costs what the period's charges hold. A sum that took
	// longer than slowSum is used again, for reuseSum times as long as it took.
	slowSum, reuseSum = 100 * time.Millisecond, 10

	keptSums = 1024
)

// A spender is whose charges a sum is of, and since when.
type spender struct {
	namespace, principal string
	since                snapshot.Time
}

type keptSum struct {
	sum     journal.Sum
	expires time.Time
}

func (h *Host) checkQuota(ctx context.Context, q Quota, namespace, principal string) (err error) {
	if q.Tokens <= 0 && q.Cost <= 0 {
		return nil
	}
	began := time.Now()
	start, end := q.period(began)
	who := spender{namespace, principal, snapshot.TimeOf(start)}
	kept, ok := h.sums.get(who)
	if !ok || began.After(kept.expires) {
		if ok { // the others go on with the old sum meanwhile
			h.sums.put(who, keptSum{kept.sum, began.Add(reuseSum * slowSum)})
		}
		if kept.sum, err = journal.Spent(ctx, h.Backend, namespace, principal, who.since); err != nil {
			return err
		}
		if took := time.Since(began); took > slowSum {
			h.sums.put(who, keptSum{kept.sum, time.Now().Add(reuseSum * took)})
		} else {
			h.sums.remove(who)
		}
	}
	if limit := q.reached(kept.sum); limit != "" {
		return &QuotaError{Namespace: namespace, Principal: principal, Limit: limit, Until: end}
	}
	return nil
}
