package fsm

import (
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// WantsNotes reports whether a submit's notes would count now. They are read once
// for a branch, between runs, and again only by a compaction, so that prompt
// caches stay valid.
func WantsNotes(s snapshot.Snapshot) bool {
	var d draft
	d.begin(Rules, s)
	return d.wantsNotes()
}

func (d *draft) wantsNotes() bool {
	// A fork's checkpoint may have the notes of another principal.
	return !d.run.Phase.Active() && !d.session.Counters.NotesRead && (d.notes() == "" || d.session.Run == "")
}

// takeNotes adds a submit's notes to the system prompt, if it is time for them.
func (d *draft) takeNotes(sig *signal.Submit) {
	blank := d.session.Depth == 0 && d.session.Checkpoint == ""
	seeded := d.session.Run == "" && d.rules.notesFollowSeeds()
	switch {
	case sig.NotesRead && d.wantsNotes():
		d.session.Counters.NotesRead = true
	case sig.Notes == "" || !blank && !seeded:
		return
	}
	if sig.Notes != d.notes() {
		c := d.s.Checkpoint()
		c.Reason, c.Notes = snapshot.TriggerStart, sig.Notes
		d.setCheckpoint(c, 0)
	}
}
