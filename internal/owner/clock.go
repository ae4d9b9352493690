package owner

import (
	"reflect"
	"time"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A clock gives the session's time. That follows the wall clock, except that it
// never goes back or stands still: if the wall clock is set back, it goes on at the
// pace of the monotonic one. So a delay keeps its length.
type clock struct {
	wall    snapshot.Time
	elapsed time.Duration // on the monotonic clock
	origin  snapshot.Time // the session's time when elapsed was zero
}

func (c *clock) now() snapshot.Time { return c.origin.Add(c.elapsed) }

// reach moves the clock on to a time, if it is behind.
func (c *clock) reach(at snapshot.Time) { c.origin = max(c.origin, at.Add(-c.elapsed)) }

// reset starts from the wall clock again, or from the session's latest time.
func (c *clock) reset(latest snapshot.Time) { c.origin = max(c.wall, latest).Add(-c.elapsed) }

// correct returns a signal that was timed by the wall clock with the session's
// time instead, if the wall clock is behind. A decision or a completion keeps its time,
// because it counts from when it was made.
func (c *clock) correct(sig signal.Signal) signal.Signal {
	_, decision := sig.(signal.Decide)
	if _, completion := sig.(signal.Complete); decision || completion || c.now() <= c.wall.Add(time.Millisecond) {
		return sig
	}
	corrected := reflect.New(reflect.TypeOf(sig)).Elem()
	corrected.Set(reflect.ValueOf(sig))
	if at := corrected.FieldByName("At"); at.IsValid() {
		at.SetInt(max(at.Int(), int64(c.now())))
	}
	sig, _ = reflect.TypeAssert[signal.Signal](corrected)
	return sig
}

// SetClock tells the machine the time, by the wall clock and by a monotonic one.
// The host calls it before each input but a delta.
func (m *Machine) SetClock(wall snapshot.Time, elapsed time.Duration) {
	m.clock.wall, m.clock.elapsed = wall, elapsed
	m.clock.reach(wall)
}

// setAlarm has the host's timer set for when the session next needs a tick.
func (m *Machine) setAlarm() {
	tn := m.tenure
	if !m.keepsTime() {
		return
	}
	session := m.Latest.Session()
	m.clock.reach(session.Now) // a signal from another machine may have been ahead
	if session.WakeAt != 0 && session.WakeAt != tn.alarm && !m.resting() {
		const longest = 24 * time.Hour // the alarm is set again, so no duration overflows
		tn.alarm = session.WakeAt
		m.ready.SetAlarm, m.ready.Alarm = true, time.Duration(min(max(tn.alarm-m.clock.now(), 0), snapshot.Time(longest.Microseconds())))*time.Microsecond
	}
}

// Alarm tells the machine that its timer has gone off. The mail is read before the
// tick, because a decision counts from when it was stored.
func (m *Machine) Alarm() {
	if m.state == Owning {
		m.tenure.mail.tickAfter, m.tenure.rang = true, m.clock.now()
		m.Notify()
	}
}

// tick steps a tick for the time at which the alarm went off.
func (m *Machine) tick() {
	tn := m.tenure
	if tn.alarm = 0; m.keepsTime() && !m.resting() {
		m.step(signal.Tick{At: tn.rang})
	}
}
