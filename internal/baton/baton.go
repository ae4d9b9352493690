// Package baton lets a goroutine that is finishing one task go on to the next.
//
// A run is mostly one thing after another: a model call, a tool, a model call.
// A new goroutine for each would spend longer growing its stack and waking a
// thread than Step takes to decide on it.
package baton

import "context"

// A Task is work that needs a goroutine. It may pass another to the baton once
// it has next to nothing left to do.
type Task interface{ Do(b *Baton) }

// A Baton holds what a goroutine will do next. A nil Baton stands for a
// goroutine that is not free. It is not safe for concurrent use.
type Baton struct{ next Task }

// Free reports whether b can take a task.
func (b *Baton) Free() bool { return b != nil && b.next == nil }

// Pass has the task done by b's goroutine if that is free, or else by a new one.
func (b *Baton) Pass(task Task) {
	if b.Free() {
		b.next = task
	} else {
		go (&Baton{task}).run()
	}
}

func (b *Baton) run() {
	for b.next != nil {
		task := b.next
		b.next = nil
		task.Do(b)
	}
}

// An Offer takes a baton through a function that has only a context to take it in.
type Offer struct {
	context.Context
	Baton *Baton
}
