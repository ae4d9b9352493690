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
func wholeBytes(config *snapshot.Config) int {
	return min(max(config.LargeResults.Bytes, 0), maxWholeBytes)
}

// resultLimits returns the size of the largest result of a call that the model reads as
// it is, and its wholeBytes. If the model can read the rest later, a result gets no more
// than an eighth of the window, and those of one round no more than a quarter.
func (d *draft) resultLimits(call *snapshot.Call) (shown, whole int) {
	config := &d.origin(call).Config
	if shown, whole = d.resultBytes(call), wholeBytes(config); whole == 0 || isStep(call) {
		return shown, 0
	}
	window := d.model().ContextWindow
	if call.Detached {
		window = config.Model.ContextWindow
	}
	if window <= 0 {
		return shown, whole
	}
	share := min(window, absurd) / 4 / int64(max(d.roundSize(call), 2)) * bytesPerToken
	return int(min(int64(shown), max(share, minShownBytes))), whole
}

// keepWhole returns what the model reads of a tool's result, and keeps the whole
// text if that is only a part. Whole is as in signal.ToolSettled.
func (d *draft) keepWhole(call *snapshot.Call, r snapshot.Result, whole string) snapshot.Result {
	shown, kept := d.resultLimits(call)
	if kept == 0 {
		return r
	}
	if r.Text = cmp.Or(whole, r.Text); len(r.Text) <= shown {
		return r
	}
	whole = clip.Middle(r.Text, max(kept, shown))
	d.whole = append(d.whole, snapshot.WholeResult{Call: call.ID, Text: whole})
	note := fmt.Sprintf("\n[This is only the head and the tail of %d bytes. %s]", len(whole), howToRead(&d.origin(call).Config, call.ID))
	r.Text = clip.Middle(whole, max(min(shown, previewBytes)-len(note), 0)) + note
	return r
}

func howToRead(config *snapshot.Config, call string) string {
	return "To search or page through it, use " + config.LargeResults.Reader + " with the call " + call + "."
}
