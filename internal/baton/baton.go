// Package baton lets a goroutine that is finishing one task go on to the next.
//
// A run is mostly one thing after another: a model call, a tool, a model call.
// A new goroutine for each would spend longer growing its stack and waking a
// thread than Step takes to decide on it.
package baton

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

// Go starts b's goroutine, which calls first before any task that b was passed.
func (b *Baton) Go(first func()) {
	go func() {
		reserveStack(false)
		first()
		b.finish()
	}()
}

func (b *Baton) run() {
	reserveStack(false)
	b.finish()
}

// reserveStack grows a new goroutine's stack to the 16 KiB that a step needs.
// Growing it later costs more, by each frame that has to be moved. Entering
// the function is enough, so use is always false.
//
//go:noinline
func reserveStack(use bool) {
	if use {
		var frame [12 << 10]byte
		keep(frame[:])
	}
}

//go:noinline
func keep([]byte) {}

func (b *Baton) finish() {
	for b.next != nil {
		task := b.next
		b.next = nil
		task.Do(b)
	}
}
