package fsm

import (
	"cmp"
	"fmt"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

const (
	maxWholeBytes = 32 << 20
	previewBytes  = 8 << 10 // of a result that is kept whole
	minShownBytes = 512
)

// wholeBytes returns how much of a result is kept, or zero if only what is shown is.
func (d *draft) wholeBytes() int {
	return min(max(d.input.Config.LargeResults.Bytes, 0), maxWholeBytes)
}

// shownBytes returns the size of the largest result that the model reads as it is.
// If it can read the rest later, a result gets no more than an eighth of the window,
// and those of one round no more than a quarter.
func (d *draft) shownBytes() int {
	limit, window := d.resultBytes(), d.model().ContextWindow
	if d.wholeBytes() == 0 || window <= 0 {
		return limit
	}
	share := min(window, absurd) / 4 / int64(max(d.s.Count(), 2, len(d.calls))) * bytesPerToken
	return int(min(int64(limit), max(share, minShownBytes)))
}

// keepWhole returns what the model reads of a tool's result, and keeps the whole
// text if that is only a part. Whole is as in signal.ToolSettled.
func (d *draft) keepWhole(call string, r snapshot.Result, whole string) snapshot.Result {
	if d.wholeBytes() == 0 {
		return r
	}
	r.Text = cmp.Or(whole, r.Text)
	shown := d.shownBytes()
	if len(r.Text) <= shown {
		return r
	}
	whole = clip.Middle(r.Text, max(d.wholeBytes(), shown))
	d.whole = append(d.whole, snapshot.WholeResult{Call: call, Text: whole})
	note := fmt.Sprintf("\n[This is only the head and the tail of %d bytes. %s]", len(whole), d.howToRead(call))
	r.Text = clip.Middle(whole, max(min(shown, previewBytes)-len(note), 0)) + note
	return r
}

func (d *draft) howToRead(call string) string {
	return "To search or page through it, use " + d.input.Config.LargeResults.Reader + " with the call " + call + "."
}
