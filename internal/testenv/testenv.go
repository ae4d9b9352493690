// Package testenv finds the servers and recordings that some tests need.
package testenv

import (
	"os"
	"testing"
)

// Need returns the value of an environment variable that scripts/with-services
// sets. Without it the test is skipped, except in CI, where it fails.
func Need(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	switch {
	case value != "":
	case os.Getenv("PAWL_TEST_REQUIRED") != "":
		t.Fatalf("%s is not set; CI must run the tests through scripts/with-services", name)
	default:
		t.Skipf("%s is not set; run scripts/with-services go test ./... to include this test", name)
	}
	return value
}
