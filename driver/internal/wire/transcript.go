package wire

import (
	"slices"
	"strings"

	"github.com/pawl/pawl/snapshot"
)

// A Message is one element of a request's conversation, before it is written.
// Adjacent messages of one role are joined, since many servers want roles to
// alternate, unless either stands Alone.
type Message struct {
	Role  string
	Parts []any
	Alone bool
}

// How many messages a codec's Append can see on each side.
const lookBehind, lookAhead = 2, 3

// maxSpareBytes bounds the room that a transcript makes for messages to come.
const maxSpareBytes = 256 << 10

// A transcript is a conversation, encoded up to its last few messages. It has
// one user at a time. Bytes are only ever added to it, so a request that is
// still being sent can share them with the next.
type transcript struct {
	encoded []byte
	window  []Message // the last that were encoded, then those that are still open
	open    int       // where those begin

	latestSize int // of those in the last request, which is a guess for the next

	Contents
	ids        map[string]bool
	lastID     string
	unanswered []call
	dangling   bool // the last message is a reply that the protocol cannot continue
	scratch    []Block
	place      filePlace // of the last file
}

// A call is what a result needs to know of the call that it answers.
type call struct {
	id, name, providerID string
	native               Object
}

// goOn follows a paused reply where the protocol needs a user message.
var goOn = Turn{Role: snapshot.RoleUser, Blocks: []Block{{Block: snapshot.Text("Continue.")}}}

// encodeTurns returns the request's messages, each followed by a comma, and
// fills in its Contents. It encodes only the turns that the cache lacks.
func (m *Model) encodeTurns(req *Request) (earlier, latest []byte) {
	tr, known := m.cache.take(req)
	if slices.ContainsFunc(tr.files, func(f sentFile) bool { return req.omits(f.key) }) {
		tr, known = &transcript{}, 0
	}
	if known == 0 {
		tr.encoded = make([]byte, 0, min(5*req.Turns.Tokens(), maxCacheBytes))
	}
	for turn := range req.Turns.From(known) {
		m.add(tr, req, turn)
	}
	req.Contents = tr.Contents

	window := tr.window
	if tr.dangling || len(window) == 0 {
		window = slices.Concat(window, m.codec.Messages(goOn))
	}
	latest = make([]byte, 0, min(tr.latestSize+tr.latestSize/8, 64<<10))
	for i := tr.open; i < len(window); i++ {
		latest = m.codec.Append(latest, req, window, i)
	}
	tr.latestSize = len(latest)
	earlier = slices.Clip(tr.encoded)
	if req.suspects == nil { // the files that a try leaves out may prove innocent
		m.cache.put(req, tr, len(latest))
	}
	return earlier, latest
}

func (m *Model) add(tr *transcript, req *Request, turn snapshot.Turn) {
	messages := m.codec.Messages(m.clean(tr, req, turn))
	clear(tr.scratch)
	if len(messages) == 0 {
		return
	}
	reply := turn.Role == snapshot.RoleAssistant
	if reply && tr.dangling {
		messages = append(m.codec.Messages(goOn), messages...)
	}
	ours := turn.Model == "" || strings.HasPrefix(turn.Model, m.protocol.Name+":")
	tr.dangling = reply && (!m.protocol.Resumes || !ours)

	for _, message := range messages {
		if n := len(tr.window); n > 0 {
			if last := &tr.window[n-1]; last.Role == message.Role && !last.Alone && !message.Alone {
				last.Parts = append(last.Parts, message.Parts...)
				continue
			}
		}
		if tr.window = append(tr.window, message); len(tr.window)-tr.open <= lookAhead {
			continue
		}
		if cap(tr.encoded)-len(tr.encoded) < tr.latestSize {
			// Append alone would grow it by a quarter, and so copy each byte five times.
			tr.encoded = slices.Grow(tr.encoded, tr.latestSize+min(len(tr.encoded), maxSpareBytes))
		}
		tr.encoded = m.codec.Append(tr.encoded, req, tr.window, tr.open)
		if tr.open < lookBehind {
			tr.open++
		} else {
			tr.window = slices.Delete(tr.window, 0, 1)
		}
	}
}
