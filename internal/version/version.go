// Package version holds the number of the rules, which both fsm and the
// packages that must not import it need to know.
package version

// Rules is fsm.Rules.
const Rules = 2
