package terminal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/internal/fileedit"
	"github.com/pawl/pawl/snapshot"
)

// Errors of [View.Ask].
var (
	ErrLater   = errors.New("left for later")
	ErrDecided = errors.New("decided elsewhere")
)

var prompts = map[snapshot.HoldKind]string{
	snapshot.HoldApproval:      "Run it? y = yes, n [REASON] = no, a = yes to all in this run, l = later: ",
	snapshot.HoldQuestion:      "Your answer (end the input to answer later): ",
	snapshot.HoldIndeterminate: "Did it work? y [RESULT] = yes, n [REASON] = no, r = run it again, l = later: ",
}

const detachedPrompt = "Run it? y = yes, n [REASON] = no, l = later: "

// Ask shows a held call in full, or else the edit that it would make, and reads a person's
// decision. A line that was begun before the call was shown is never taken for one. Ask gives
// up once held reports false. It is for one goroutine at a time.
func (v *View) Ask(ctx context.Context, keys *Keyboard, call snapshot.Call, edit fileedit.Change, held func() bool) (pawl.Decision, error) {
	text := describe(call, v.diff(edit))
	midLine := v.discard(ctx, keys)
	v.show(text)
	prompt := prompts[call.Hold.Kind]
	if call.Detached && call.Hold.Kind == snapshot.HoldApproval {
		prompt = detachedPrompt
	}
	for {
		v.show(v.paint(yellow, prompt))
		line, err := v.read(ctx, keys, held)
		if err != nil {
			v.show("\n")
			return pawl.Decision{}, err
		}
		if midLine {
			midLine = false
			v.Note("that may be the rest of what you were typing; answer again")
		} else if d, err := parse(call, line); d.Choice != "" || err != nil {
			return d, err
		}
	}
}

// discard drops what was typed ahead, and says so. It reports whether that ended in the middle of a line.
func (v *View) discard(ctx context.Context, keys *Keyboard) (midLine bool) {
	v.mu.Lock() // also so that nothing is written while the terminal is raw
	defer v.mu.Unlock()
	typed := keys.discard(ctx)
	if text := strings.TrimSpace(typed); text != "" {
		v.note(yellow, "ignored, since it was typed before the question: "+text)
	}
	return strings.TrimSpace(typed[strings.LastIndexAny(typed, "\r\n")+1:]) != ""
}

func (v *View) show(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.clearWay()
	fmt.Fprint(v.progress, text)
}

// describe leaves nothing out, since what is approved is what runs.
func describe(call snapshot.Call, diff string) string {
	text := call.Hold.Prompt
	if diff != "" {
		text = strings.TrimSpace(text + "\n" + call.Name)
	} else if call.Hold.Kind != snapshot.HoldQuestion {
		var indented bytes.Buffer
		if json.Indent(&indented, []byte(call.Input), "", "  ") != nil {
			indented.WriteString(call.Input)
		}
		text = strings.TrimSpace(text + "\n" + call.Name + " " + indented.String())
	}
	var b strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		b.WriteString("  " + plain.Line(line) + "\n")
	}
	return b.String() + diff
}

func (v *View) read(ctx context.Context, keys *Keyboard, held func() bool) (string, error) {
	for {
		switch line, err := keys.line(ctx, v.changed); {
		case err == nil:
			return line, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case !errors.Is(err, ErrWoken):
			return "", ErrLater
		case !held():
			return "", ErrDecided
		}
	}
}

// parse returns a decision without a choice if the line is not one.
func parse(call snapshot.Call, line string) (pawl.Decision, error) {
	d, kind := pawl.Decision{Call: call.ID}, call.Hold.Kind
	word, rest, _ := strings.Cut(line, " ")
	is := func(full string) bool { return strings.EqualFold(word, full) || strings.EqualFold(word, full[:1]) }
	switch rest = strings.TrimSpace(rest); {
	case line == "":
	case kind == snapshot.HoldQuestion:
		d.Choice, d.Text = pawl.Answer, line
	case is("no"):
		d.Choice, d.Text = pawl.Deny, rest
	case is("yes") && kind == snapshot.HoldIndeterminate:
		d.Choice, d.Text = pawl.Answer, strings.TrimSpace("A person found that the call succeeded. "+rest)
	case rest != "": // "a moment" is no approval
	case is("later"):
		return d, ErrLater
	case is("run") && kind == snapshot.HoldIndeterminate:
		d.Choice = pawl.Rerun
	case is("yes"):
		d.Choice = pawl.Approve
	case is("all") && kind == snapshot.HoldApproval && !call.Detached:
		d.Choice, d.Mode = pawl.Approve, snapshot.ModeAuto
	}
	return d, nil
}
