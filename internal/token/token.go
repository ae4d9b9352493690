// Package token makes and reads the tokens that complete steps. A token says where its
// step is, and ends with 130 random bits. Only its hash is ever stored.
package token

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

const (
	prefix   = "pawl_"
	maxBytes = 4 << 10
)

// A Place is where a token's step is.
type Place struct{ Namespace, Session, Step string }

// New returns a token that can stand in a URL as it is.
func New(p Place) string {
	return prefix + base64.RawURLEncoding.EncodeToString([]byte(p.Step+"\x00"+p.Session+"\x00"+p.Namespace)) + "." + rand.Text()
}

// Parse returns the place that a token names, and false if it is no token.
func Parse(token string) (Place, bool) {
	rest, ours := strings.CutPrefix(token, prefix)
	if !ours || len(token) > maxBytes {
		return Place{}, false
	}
	encoded, _, _ := strings.Cut(rest, ".")
	place, err := base64.RawURLEncoding.DecodeString(encoded)
	parts := strings.SplitN(string(place), "\x00", 3)
	if err != nil || len(parts) != 3 {
		return Place{}, false
	}
	return Place{Step: parts[0], Session: parts[1], Namespace: parts[2]}, true
}

// Hash returns what is stored of a token.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Hide takes a token out of a text that is about to be stored, such as an error with a URL.
func Hide(text, token string) string { return strings.ReplaceAll(text, token, "[token]") }
