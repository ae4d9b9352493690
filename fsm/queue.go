package fsm

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// waiting iterates over the inputs that wait, less those that this step had ended
// when the loop began.
func (d *draft) waiting(yield func(snapshot.Input) bool) {
	if inputs, _ := d.s.QueueSize(); inputs == 0 {
		return
	}
	ended := make(map[int64]bool, len(d.inputs))
	for i := range d.inputs {
		ended[d.inputs[i].Order] = true
	}
	for input := range d.s.Waiting() {
		if !ended[input.Order] && !yield(input) {
			return
		}
	}
}

// anyWaiting reports whether an input waits that this step has not ended.
func (d *draft) anyWaiting() bool {
	for range d.waiting {
		return true
	}
	return false
}

// hasRoom rejects an input for which the queue is too full. One that goes first
// ends the run that holds up the queue, so it is allowed twice as much.
func (d *draft) hasRoom(input *snapshot.Input, first bool) bool {
	inputs, bytes := d.s.QueueSize()
	share := 1
	if first {
		share = 2
	}
	switch {
	case first && !d.rules.boundsInputs():
		return true
	case inputs >= share*maxWaiting:
		d.reject(effect.Busy, "%d inputs are already waiting; withdraw some or try later", inputs)
	case d.rules.boundsInputs() && bytes+input.Size() > share*maxWaitingBytes:
		d.reject(effect.Busy, "inputs of %d bytes are already waiting, and the limit is %d; withdraw some or try later", bytes, share*maxWaitingBytes)
	default:
		return true
	}
	d.rejection.Full = true
	return false
}

// fits rejects an input that no queue could take, whatever part of it is large.
func (d *draft) fits(input *snapshot.Input) bool {
	switch {
	case !d.rules.boundsInputs():
	case input.Blocks.Len() > maxInputBlocks:
		d.reject(effect.Invalid, "the input has %d texts and files; the limit is %d", input.Blocks.Len(), maxInputBlocks)
	case input.Size() > maxWaitingBytes:
		d.reject(effect.Invalid, "the input has %d bytes with its names, URLs and metadata; the limit is %d", input.Size(), maxWaitingBytes)
	}
	return d.rejection.Code == ""
}
