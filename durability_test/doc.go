// Package durabilitytest tests from the outside what an agent keeps through
// crashes, failing stores and retention, and what that costs. It exports nothing.
package durabilitytest
