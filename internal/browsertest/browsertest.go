// Package browsertest runs tests that are written in JavaScript in headless
// Chromium, with playwright-core.
//
// Each function that a script exports is one test, and fails by throwing:
//
//	export async function showsItsTitle({ open, input, screenshot }) {
//		const page = await open(input.url);
//		assert.equal(await page.title(), "Pawl");
//		await screenshot(page, "title");
//	}
//
// run.mjs describes what a test is given.
package browsertest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
)

//go:embed run.mjs
var runner string

// Run runs a script's tests in one browser, in the order of their names, and
// reports each as a subtest. They get input as JSON. Without Chromium and
// Node.js, it skips the test.
//
// If PAWL_TEST_BROWSER_ONLY is set, only the tests whose names match it run.
func Run(t *testing.T, script string, input any) {
	t.Helper()
	Need(t)
	data, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", runner, script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(data), &stdout, &stderr
	err = cmd.Run()
	if stderr.Len() > 0 {
		t.Log(&stderr)
	}
	var results []struct{ Name, Failure string }
	if err != nil || json.Unmarshal(stdout.Bytes(), &results) != nil || len(results) == 0 {
		t.Fatalf("%s ran no tests: %v\n%s", script, err, &stdout)
	}
	for _, result := range results {
		t.Run(result.Name, func(t *testing.T) {
			if result.Failure != "" {
				t.Error(result.Failure)
			}
		})
	}
}

// Need skips a test that has no browser. Call it before a costly set-up.
func Need(t *testing.T) {
	t.Helper()
	testenv.Need(t, "PAWL_TEST_NODE")
	testenv.Need(t, "PAWL_TEST_CHROMIUM")
}
