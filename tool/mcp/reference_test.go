package mcp_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool/mcp"
)

// reference returns the script of one of the protocol's reference servers.
func reference(t *testing.T, name string) string {
	return filepath.Join(testenv.Need(t, "PAWL_TEST_NODE"), "node_modules/@modelcontextprotocol/server-"+name, "dist/index.js")
}

// loopback is loaded before the server, which would otherwise listen on every
// interface and not say which port it was given.
const loopback = `data:text/javascript,import {Server} from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
	return listen.call(this, Number(port), "127.0.0.1", () => console.log("port " + this.address().port));
};`

func serveEverything(t *testing.T, transport, port string) (bound string, kill func()) {
	cmd := exec.Command("node", "--import", loopback, reference(t, "everything"), transport)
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
	s := connect(t, mcp.Server{Command: "node", Args: []string{reference(t, "everything"), "stdio"}, Trust: true})
	useEverything(s)
	if class := s.tool("echo").Describe().Class; class != snapshot.ClassFree {
		t.Errorf("echo is of class %s", class)
	}
}

func TestEverythingOverHTTP(t *testing.T) {
	t.Parallel()
	port, kill := serveEverything(t, "streamableHttp", "0")
	s := connect(t, mcp.Server{URL: "http://127.0.0.1:" + port + "/mcp"})
	useEverything(s)

	kill()
	_, kill = serveEverything(t, "streamableHttp", port)
	s.expect("echo", `{"message":"after a restart"}`, "success", "after a restart")

	got := run(t.Context(), s.tool("trigger-long-running-operation"), slowCall, func(string) { kill() })
	if got.Outcome != snapshot.OutcomeUnknown {
		t.Errorf("a server killed in mid-call gave %+v", got)
	}
}

func TestEverythingOverSSE(t *testing.T) {
	t.Parallel()
	port, kill := serveEverything(t, "sse", "0")
	s := connect(t, mcp.Server{URL: "http://127.0.0.1:" + port + "/sse"}) // it has to find out the transport
	useEverything(s)
	got := run(t.Context(), s.tool("trigger-long-running-operation"), slowCall, func(string) { kill() })
	if got.Outcome != snapshot.OutcomeUnknown {
		t.Errorf("a server killed in mid-call gave %+v", got)
	}
	serveEverything(t, "sse", port)
	s.expect("echo", `{"message":"after a restart"}`, "success", "after a restart")
}

func TestEverythingAsksTheClient(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			server := mcp.Server{Command: "node", Args: []string{reference(t, "everything")}}
			if path != "" {
				port, _ := serveEverything(t, transport, "0")
				server = mcp.Server{URL: "http://127.0.0.1:" + port + path, SSE: transport == "sse"}
			}
			server.Elicit, server.Roots, server.DisabledTools = true, []string{filepath.Join(t.TempDir(), "my files")}, []string{"get-env"}
			s := connect(t, server)
			if names := s.names(); slices.Contains(names, "simulate-research-query") || slices.Contains(names, "get-env") {
				t.Errorf("it offers a tool that needs tasks, or one that is disabled: %v", names)
			}
			if got := s.Instructions(); !strings.Contains(got, "Everything Server") {
				t.Errorf("the instructions are %q", got)
			}
			s.expect("get-roots-list", "{}", "success", "/my%20files")

			c := s.ask("trigger-elicitation-request", "- name (text; required): Your full, legal name")
			c.answer(`{"name": "Ada", "integer": 101}`).asks("does not fit")
			c.answer("Ada").ends("success", "Name: Ada\n- Favorite Integer: 42")
			s.ask("trigger-elicitation-request", "hero-1 = Superman").decide(snapshot.HoldDenied, "").ends("success", "declined")
		})
	}
}

func TestFilesystem(t *testing.T) {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := connect(t, mcp.Server{Command: "node", Args: []string{reference(t, "filesystem")}, Roots: []string{root}, Trust: true})
	// The server takes up its roots in the background, and does not say when it has.
	for tries := 0; !strings.Contains(s.expect("list_allowed_directories", "{}", "success", "").Text, root); tries++ {
		if tries == 10_000 {
			t.Fatal("the server never took up its root")
		}
	}
	at := func(dir, name, more string) string {
		return fmt.Sprintf(`{"path": %q%s}`, filepath.Join(dir, name), more)
	}
	s.expect("write_file", at(root, "a.png", `, "content": "héllo"`), "success", "a.png")
	if got := s.expect("read_text_file", at(root, "a.png", ""), "success", ""); got.Text != "héllo" {
		t.Errorf("the model reads %q", got.Text)
	}
	if got := s.expect("read_media_file", at(root, "a.png", ""), "success", ""); got.Text != "" || got.Files.Len() != 1 {
		t.Errorf("the image came as %+v", got)
	}
	s.expect("write_file", at(t.TempDir(), "b", `, "content": ""`), "error", "outside allowed directories")
}

func TestMemory(t *testing.T) {
	t.Parallel()
	server := mcp.Server{Command: "node", Args: []string{reference(t, "memory")}, Env: map[string]string{"MEMORY_FILE_PATH": filepath.Join(t.TempDir(), "graph.jsonl")}}
	connect(t, server).expect("create_entities", `{"entities": [{"name": "Oslo", "entityType": "city", "observations": ["has a fjord"]}]}`, "success", "Oslo")
	if got := connect(t, server).expect("search_nodes", `{"query": "fjord"}`, "success", "Oslo"); strings.Count(got.Text, "Oslo") != 1 {
		t.Errorf("the model reads the result twice: %s", got.Text)
	}
}
