// Package fsmtest tests fsm.Step from the outside: by properties over generated
// signals, and by the scenario files in testdata. It exports nothing.
package fsmtest
