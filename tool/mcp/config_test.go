package mcp_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/tool/mcp"
)

func readFile(t *testing.T, text string) (map[string]mcp.Server, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return mcp.ReadFile(path)
}

func TestReadFile(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "t")
	text := `
	{"mcpServers": {

		"local": {"type": "stdio", "command": "café", "args": ["$1", "${SHOP_UNSET:-x}"], "env": {"T": "${SHOP_TOKEN}"}, "autoApprove": []},
		"shop": {"url": "https://shop.example/mcp", "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}, "trust": true},
		"off": {"url": "${SHOP_UNSET}", "disabled": true}
	}}`
	want := map[string]mcp.Server{
		"local": {Command: "café", Args: []string{"$1", "x"}, Env: map[string]string{"T": "t"}},
		"shop":  {URL: "https://shop.example/mcp", Headers: map[string]string{"Authorization": "Bearer t"}, Trust: true},
	}
	windows := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	for _, text := range []string{text, windows, string(wide)} {
		got, err := readFile(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestReadFileErrors(t *testing.T) {
	entry := func(text string) string { return `{"mcpServers": {"a": ` + text + `}}` }
	for text, want := range map[string]string{
		``:                                 "must have the form",
		`[]`:                               "must have the form",
		`{"servers": []}`:                  "must have the form",
		"{\n\"mcpServers\": {}\n\"a\": 1}": "line 3 is not valid JSON",
		strings.Repeat("[", 200_000):       "more than the limit",
		entry(`{"command": "x", "env": {"K": "${input:api-key}"}}`): "only an editor can fill in ${input:api-key}",
		entry(`{"command": "${command:pick}"}`):                     "${command:pick}",
		entry(`{"command": "${env:SHOP_UNSET}"}`):                   "set the environment variable SHOP_UNSET",
		entry(`{"command": "x", "envFile": "absent.env"}`):          "absent.env",
		entry(`{"command": "x", "envFile": "mcp.json"}`):            "NAME=value",
		entry(`{"command": "x", "disabledTools": "a"}`):             `"disabledTools" must be a list of strings`,
		entry(`{"command": "x", "enabled": "no"}`):                  `"enabled" must be true or false`,
		entry(`"npx"`):                              `server "a": it must be an object`,
		entry(`{}`):                                 `give it a "command" or a "url"`,
		entry(`{"command": "x", "url": "y"}`):       "not both",
		entry(`{"url": "shop.example"}`):            "https://",
		entry(`{"command": ["x"]}`):                 `"command" must be a string`,
		entry(`{"command": "x", "args": "-y"}`):     `"args" must be a list of strings`,
		entry(`{"command": "x", "env": {"P": 80}}`): `"env" must be an object whose values are strings`,
		entry(`{"command": "x", "trust": "yes"}`):   `"trust" must be true or false`,
		entry(`{"type": "ws", "url": "y"}`):         "streamable-HTTP",
		entry(`{"command": "${SHOP_UNSET}"}`):       "set the environment variable SHOP_UNSET",
	} {
		_, err := readFile(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "mcp.json") {
			t.Errorf("%.80s gave %s; want %s", text, got, want)
		}
	}
}

func TestEditorsFilesGiveTheSameServers(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "t")
	project := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(project, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	write(".env", "\uFEFF# for the shop\r\nexport PORT=1\r\n\r\n# old line ends\rPASS=\"a$B c\" # not expanded")
	want := map[string]mcp.Server{
		"files": {Command: "files", Args: []string{project + "/docs"}, Dir: project, Env: map[string]string{"PORT": "80", "PASS": "a$B c"}, DisabledTools: []string{"rm"}},
		"shop":  {URL: "https://shop.example/sse", SSE: true, Optional: true, Headers: map[string]string{"X-Key": "t"}},
	}
	vsCode := `"inputs": [{"id": "key", "type": "promptString"}],
		"servers": {
			// The files of this project.
			"files": {"type": "stdio", "command": "files", "args": ["${workspaceFolder}/docs",], "envFile": ".env", "env": {"PORT": 80}, "disabledTools": ["rm"]},
			/* The shop. */ "shop": {"type": "sse", "url": "https://shop.example/sse", "headers": {"X-Key": "${env:SHOP_TOKEN}"}, "required": false},
			"off": {"command": "${input:key}", "enabled": false},
		},`
	for name, text := range map[string]string{
		"claude_desktop_config.json": fmt.Sprintf(`{"globalShortcut": "", "mcpServers": {
			"files": {"command": "files", "args": [%q], "cwd": %q, "env": {"PORT": "80", "PASS": "a$B c"}, "disabledTools": ["rm"]},
			"shop": {"type": "sse", "url": "https://shop.example/sse", "headers": {"X-Key": "t"}, "required": false}}}`, project+"/docs", project),
		".mcp.json": `{"mcpServers": {
			"files": {"type": "stdio", "command": "files", "args": ["${workspaceFolder}/docs"], "cwd": "${workspaceFolder}", "env": {"PORT": "${SHOP_UNSET:-80}", "PASS": "a$B c"}, "disabledTools": ["rm"]},
			"shop": {"type": "sse", "url": "${SHOP_UNSET:-https://shop.example}/sse", "headers": {"X-Key": "${SHOP_TOKEN}"}, "required": false}}}`,
		".cursor/mcp.json": `{"mcpServers": {
			"files": {"command": "files", "args": ["${workspaceFolder}/docs"], "cwd": "${workspaceFolder}", "envFile": "${workspaceFolder}${/}.env", "env": {"PORT": "80"}, "disabledTools": ["rm"]},
			"shop": {"type": "sse", "serverUrl": "https://shop.example/sse", "headers": {"X-Key": "${env:SHOP_TOKEN}"}, "required": false}}}`,
		".vscode/mcp.json":      "{" + vsCode + "} // the end",
		".vscode/settings.json": `{"editor.tabSize": 2, "mcp": {` + vsCode + "}}",
	} {
		got, err := mcp.ReadFile(write(name, text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(name, err, diff)
		}
	}

	other := t.TempDir()
	got, err := mcp.Defaults{Workspace: other, Elicit: true}.ReadFile(write("mcp.json",
		`{"mcpServers": {"a": {"command": "a", "args": ["${workspaceFolder}"]}, "b": {"command": "b", "roots": ["."], "elicit": false}}}`))
	want = map[string]mcp.Server{"a": {Command: "a", Args: []string{other}, Elicit: true}, "b": {Command: "b", Roots: []string{other}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
