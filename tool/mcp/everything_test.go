package mcp_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool/mcp"
)

func everything(t *testing.T) string {
	return filepath.Join(testenv.Need(t, "PAWL_TEST_NODE"), "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
}

// loopback is loaded before the server, which would otherwise listen on every
// interface and not say which port it was given.
const loopback = `data:text/javascript,import {Server} from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
	return listen.call(this, Number(port), "127.0.0.1", () => console.log("port " + this.address().port));
};`

func serveEverything(t *testing.T, port string) (bound string, kill func()) {
	cmd := exec.Command("node", "--import", loopback, everything(t), "streamableHttp")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PORT=" + port}
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			return port, kill
		}
	}
	t.Fatal("the server did not start")
	return "", nil
}

const slowCall = `{"duration":30,"steps":600}`

func useEverything(s session) {
	s.expect("echo", `{"message":"héllo"}`, "success", "Echo: héllo")
	s.expect("get-sum", `{"a":2,"b":3.5}`, "success", "5.5")
	s.expect("get-sum", `{"a":"two"}`, "error", "invalid arguments")
	s.expect("get-structured-content", `{"location":"Chicago"}`, "success", "temperature")
	s.expect("get-resource-links", `{"count":1}`, "success", "](demo://")
	files := s.expect("get-tiny-image", `{}`, "success", "image").Files
	if files.Len() != 1 || files.At(0).MediaType != "image/png" || !strings.HasPrefix(string(files.At(0).Data), "\x89PNG") {
		s.Errorf("the image came as %+v", files)
	}
	if got := s.interrupt("trigger-long-running-operation", slowCall); !strings.HasSuffix(got, "/600") {
		s.Errorf("the progress is %q", got)
	}
	s.expect("echo", `{"message":"still there"}`, "success", "still there")
}

func TestEverythingOverStdio(t *testing.T) {
	t.Parallel()
	s := connect(t, mcp.Server{Command: "node", Args: []string{everything(t), "stdio"}, Trust: true})
	useEverything(s)
	if class := s.tool("echo").Describe().Class; class != snapshot.ClassFree {
		t.Errorf("echo is of class %s", class)
	}
}

func TestEverythingOverHTTP(t *testing.T) {
	t.Parallel()
	port, kill := serveEverything(t, "0")
	s := connect(t, mcp.Server{URL: "http://127.0.0.1:" + port + "/mcp"})
	useEverything(s)

	kill()
	_, kill = serveEverything(t, port)
	s.expect("echo", `{"message":"after a restart"}`, "success", "after a restart")

	got := run(t.Context(), s.tool("trigger-long-running-operation"), slowCall, func(string) { kill() })
	if got.Outcome != snapshot.OutcomeUnknown {
		t.Errorf("a server killed in mid-call gave %+v", got)
	}
}
