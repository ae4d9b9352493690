// Package jsonsize refuses JSON that would take far more memory decoded than it
// does as text, as a long list of empty objects would.
package jsonsize

import "fmt"

// MaxDepth is the nesting that [Check] allows.
const MaxDepth = 1000

// ErrDeep says that JSON nests deeper than [MaxDepth].
var ErrDeep = fmt.Errorf("its JSON nests deeper than the limit of %d levels", MaxDepth)

// Check fails if text nests deeper than [MaxDepth], or if the lists and objects of
// its first levels have more than some elements between them. What lies deeper is
// not counted, so the caller must skip it or keep it as text. An empty list or
// object counts as one element. Check allocates nothing, and leaves syntax to the decoder.
func Check(text []byte, levels, elements int) error {
	depth, count, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[' || c == ',':
			if c != ',' {
				depth++
			}
			if depth > MaxDepth {
				return ErrDeep
			}
			if depth <= levels {
				count++
			}
			if count > elements {
				return fmt.Errorf("its JSON has more than the limit of %d elements", elements)
			}
		}
	}
	return nil
}
