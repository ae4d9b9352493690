package snapshot

import (
	"math"
	"time"
)

// Time is an instant, in microseconds since the Unix epoch. Zero means unset.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Time converts t to the standard library's form, in UTC.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns t+d. It stops at the largest Time instead of wrapping.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d.Microseconds())
	if d > 0 && sum < t {
		return math.MaxInt64
	}
	return sum
}

// A Ticket names one request of Step's. Its answers echo it. Tickets rise
// within a session and are never reused; zero is no ticket.
type Ticket int64
