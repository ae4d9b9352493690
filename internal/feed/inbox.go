package feed

import (
	"slices"
	"sync"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// Bounds on what an inbox keeps.
const (
	maxTail     = 4 << 10
	maxProgress = 16
	maxCalls    = 64
)

// An inbox notes what a session publishes, and never makes it wait.
type inbox struct {
	ready chan struct{}

	mu   sync.Mutex
	news news
}

type news struct {
	changed  bool // in more ways than tail says
	tail     tail
	progress []Progress
	calls    []snapshot.Call // the latest of each detached call and step that has changed

	stopped  bool  // this process may have stopped driving the run
	stranded int64 // the version at which the run was found to be stranded
}

// A tail is consecutive deltas of one block.
type tail struct {
	run    string
	ticket snapshot.Ticket
	kind   snapshot.BlockType
	text   []byte
	end    int // the reply's offset after text
}

func (b *inbox) add(event effect.Event) {
	b.mu.Lock()
	switch n := &b.news; e := event.(type) {
	case effect.TextDelta:
		n.extend(snapshot.BlockText, e)
	case effect.ReasoningDelta:
		n.extend(snapshot.BlockReasoning, effect.TextDelta(e))
	case effect.ArgumentDelta:
	case effect.Stopped:
		n.changed, n.stopped = true, true
	case effect.ToolProgress:
		n.progress = slices.DeleteFunc(n.progress, func(p Progress) bool { return p.Call == e.Call })
		n.progress = append(n.progress[max(len(n.progress)-maxProgress+1, 0):], Progress{e.Call, e.Text})
	case effect.CallChanged:
		n.calls = slices.DeleteFunc(n.calls, func(c snapshot.Call) bool { return c.ID == e.Call.ID })
		n.changed, n.calls = true, append(slices.Delete(n.calls, 0, max(len(n.calls)-maxCalls+1, 0)), e.Call)
	default:
		n.changed = true
	}
	b.mu.Unlock()
	b.wake()
}

func (b *inbox) addStranded(version int64) {
	b.mu.Lock()
	b.news.changed, b.news.stranded = true, version
	b.mu.Unlock()
	b.wake()
}

func (b *inbox) wake() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func (n *news) extend(kind snapshot.BlockType, d effect.TextDelta) {
	t := &n.tail
	adjacent := len(t.text) == 0 || t.ticket == d.Ticket && t.end+len(d.Text) == d.Offset
	if n.changed = n.changed || !adjacent || len(t.text)+len(d.Text) > maxTail; !n.changed {
		*t = tail{d.Run, d.Ticket, kind, append(t.text, d.Text...), d.Offset}
	}
}

func (b *inbox) take() news {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.news
	b.news = news{}
	return n
}
