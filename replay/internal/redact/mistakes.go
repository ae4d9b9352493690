package redact

import (
	"maps"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/jsonfault"
	"github.com/pawl/pawl/internal/nearest"
)

// Step tells a model what is wrong with a call. The stand-ins in this file have
// the same thing wrong with them, so that the result has the same length.

// brokenObject returns the stand-in for text that begins as a JSON object and
// is not one. It keeps the structure as far as the fault, and the fault.
func (r *Redactor) brokenObject(s string) string {
	at, _ := jsonfault.Find(s)
	rest := []byte(r.standIn(s, stylePlain)[at:])
	for i := range min(len(rest), 2) {
		// A random letter could begin a value, or complete an escape.
		switch c := rune(s[at+i]); {
		case c >= utf8.RuneSelf:
		case i == 0 && !unicode.IsLetter(c) && !unicode.IsDigit(c):
			rest[i] = s[at]
		default:
			rest[i] = 'x'
		}
	}
	return r.json(s[:at]) + string(rest)
}

// madeUpName returns the stand-in for the name of a tool that is not there. It
// shows only what resembles the name of one that is.
func (r *Redactor) madeUpName(name string) string {
	hidden, meant := r.standIn(name, styleName), nearest.Name(name, maps.Keys(r.tools))
	switch at := strings.Index(name, meant); {
	case meant == "":
		return hidden
	case at >= 0:
		return hidden[:at] + meant + hidden[at+len(meant):]
	case len(name) <= len(meant)+2: // a slip of the pen, or a part of it
		return name
	default:
		return hidden
	}
}
