package terminal

import (
	"bytes"
	"time"
)

// holdBack is how long the start of a reply waits before it goes into a pipe.
const holdBack = 250 * time.Millisecond

// A pipe is one reply on its way to a reader from whom nothing can be taken
// back. An attempt that fails at once has written nothing. After one that fails
// later, the next writes only what it adds, or else starts a new paragraph.
type pipe struct {
	text    []byte      // of the attempt under way
	out     []byte      // what has been written, by this attempt or one before
	agreed  int         // how much of both is known to be the same
	timer   *time.Timer // set by the attempt's first text
	flowing bool
}

func (p *pipe) retry() {
	if p.timer != nil {
		p.timer.Stop()
	}
	*p = pipe{out: p.out}
}

// pour takes the next text of the attempt under way.
func (v *View) pour(text string) {
	p := &v.pipe
	p.text = append(p.text, text...)
	switch {
	case p.flowing:
		v.drain(false)
	case p.timer == nil:
		var timer *time.Timer
		timer = time.AfterFunc(holdBack, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			if p.timer == timer {
				p.flowing = true
				v.drain(false)
			}
		})
		p.timer = timer
	}
}

// drain writes the text that the reader does not have.
func (v *View) drain(whole bool) {
	p := &v.pipe
	if whole {
		p.agreed = 0
	}
	shared := min(len(p.text), len(p.out))
	if !bytes.Equal(p.text[p.agreed:shared], p.out[p.agreed:shared]) || whole && len(p.text) < len(p.out) {
		v.endLine()
		v.partial, p.out, shared = false, nil, 0
	}
	v.write(string(p.text[shared:]))
	p.out, p.agreed = append(p.out, p.text[shared:]...), len(p.text)
}
