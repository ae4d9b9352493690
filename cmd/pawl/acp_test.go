package main

import (
	"os/exec"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
)

// testdata/acp_test.mjs drives the command with the protocol's official client.
func TestACPClient(t *testing.T) {
	needUnix(t)
	modules := testenv.Need(t, "PAWL_TEST_NODE")
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	cmd := newUser(t).command("acp", "--indeterminate=hold")
	cmd.Path, cmd.Args = node, append([]string{node, absolute("testdata/acp_test.mjs"), modules}, cmd.Args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestACPSpeaksOnlyTheProtocol(t *testing.T) {
	u := newUser(t)
	u.stdin = `{"jsonrpc":"2.0","id":1,"method":"none"}`
	u.pawl(2, "acp").printed("").said("--model")
	u.pawl(0, "acp", u.script(sayDone)).
		printed(`{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"Method not found","data":{"method":"none"}}}` + "\n")
}
