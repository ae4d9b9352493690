package postgres

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestExpiredLeasesAreDoubtedAfterAnyOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backend{ttl: 15 * time.Second, db: &database{pool: &pool{}}}
		for _, step := range []struct {
			name        string
			after, want time.Duration
			failed      bool
		}{
			{name: "at the start", want: 5 * time.Second},
			{name: "in touch", after: 5 * time.Second},
			{name: "after a short outage", after: 7 * time.Second, failed: true, want: time.Second},
			{name: "in touch again", after: time.Second},
			{name: "after a long outage", after: 20 * time.Second, failed: true, want: 15 * time.Second},
			{name: "after one more failure", after: time.Second, failed: true, want: 14 * time.Second},
		} {
			<-time.After(step.after)
			if step.failed {
				b.db.pool.failed = time.Now()
			}
			if got := b.reached(); got != step.want {
				t.Errorf("%s: in doubt for %v, want %v", step.name, got, step.want)
			}
		}
	})
}
