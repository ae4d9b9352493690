package main

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/snapshot"
)

// This file builds the commands that messages suggest, so that they work when pasted.

// promptHint returns a command that takes a prompt from the same principal, for the same
// agent, and within the same limits.
func (f *foreground) promptHint(snap snapshot.Snapshot, words ...string) string {
	if f.principal != "" {
		words = append(words, "--as", f.principal)
	}
	flags := repeated(snap.Session(), lastInput(snap))
	for _, name := range settings {
		if flag := f.flags.given.Lookup(name); flag.Changed && !slices.Contains(flags, "--"+name) {
			flags = append(flags, "--"+name+"="+flag.Value.String())
		}
	}
	for _, spec := range f.flags.fallbacks {
		flags = append(flags, "--fallback", portable(spec))
	}
	return f.hint(words...) + " " + quoted(flags)
}

// decideHint names the choices for a call, and ends with the command for the first.
func (f *foreground) decideHint(session string, call report.Call) string {
	switch call.Kind {
	case snapshot.HoldApproval:
		return "you can approve or deny; decide with: " + f.hint("approve", session, call.ID)
	case snapshot.HoldIndeterminate:
		return "you can answer, deny or rerun; decide with: " + f.hint("answer", session, call.ID, "TEXT")
	default:
		return "you can answer or deny; decide with: " + f.hint("answer", session, call.ID, "TEXT")
	}
}

func (f *foreground) resumeHint(ctx context.Context) string {
	snap := f.latest(ctx)
	return f.resumeLine(snap.Session(), append(slices.Concat(unfinished(snap), due(snap), later(snap)), snap.Input())[0])
}

// resumeLine returns the command that goes on with an input's run.
func (f *foreground) resumeLine(session snapshot.Session, input snapshot.Input) string {
	return f.hint(append([]string{"resume", f.session.ID()}, needed(f.withFilesGiven(input), boundTo(session, input))...)...)
}

// endHint returns the command that ends the work which an input stands for.
func (a *app) endHint(session string, input snapshot.Input) string {
	switch {
	case input.State == snapshot.InputScheduled:
		return a.hint("abort", session, "--run", input.Run)
	case input.State == "" && input.Call != "":
		return a.hint("cancel", session, input.Call)
	default:
		return a.hint("abort", session)
	}
}

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quoted returns words as a shell would need them.
func quoted(words []string) string {
	var b strings.Builder
	for _, word := range words {
		if plain.Line(word) != word { // which would be printed as something else
			word = "$'" + dollarEscaped(word) + "'"
		} else if !bareWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		b.WriteString(" " + word)
	}
	return strings.TrimSpace(b.String())
}

// dollarEscaped returns a word as it is written between $' and ', in printable ASCII.
func dollarEscaped(word string) string {
	var b strings.Builder
	for _, c := range []byte(word) {
		switch {
		case c == '\n':
			b.WriteString(`\n`)
		case c < ' ' || c > '~' || c == '\\' || c == '\'':
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// hint returns a command line for the same store and namespace.
func (a *app) hint(words ...string) string {
	if a.onPostgres() && mayHoldPassword(a.store) {
		words = append(words, "--store", "URL")
	} else if a.store != "" {
		words = append(words, "--store", a.store)
	}
	if a.namespace != "" {
		words = append(words, "--namespace", a.namespace)
	}
	return "pawl " + quoted(words)
}

func mayHoldPassword(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return true
	}
	_, inUser := u.User.Password()
	query, err := url.QueryUnescape(u.RawQuery)
	// An "@" after the host comes of a password that was not escaped.
	return inUser || err != nil || strings.Contains(strings.ToLower(query), "password") || strings.Contains(u.Path+query+u.Fragment, "@")
}
