//go:build unix

package mcp_test

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl/snapshot"
)

func TestAServerThatStopsReadingDoesNotHoldACall(t *testing.T) {
	t.Parallel()
	s := connect(t, stdioServer("working"))
	pid, err := strconv.Atoi(s.expect("pid", "{}", "success", "").Text)
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	overfull := `{"n":1,"pad":"` + strings.Repeat("x", 1<<20) + `"}`
	if got := run(ctx, s.tool("count"), overfull, nil); got.Outcome != snapshot.OutcomeError || !strings.Contains(got.Text, "deadline") {
		t.Errorf("got %+v", got)
	}
	_ = syscall.Kill(pid, syscall.SIGCONT)
	s.expect("count", `{"n":2}`, "success", `{"n":2}`)
}
