package mcp_test

import (
	"encoding/binary"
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
		``:                                      "must have the form",
		`[]`:                                    "must have the form",
		`{"servers": {}}`:                       "must have the form",
		"{\n\"mcpServers\": {},\n}":             "line 3 is not valid JSON",
		entry(`"npx"`):                          `server "a": it must be an object`,
		entry(`{}`):                             `give it a "command" or a "url"`,
		entry(`{"command": "x", "url": "y"}`):   "not both",
		entry(`{"url": "shop.example"}`):        "https://",
		entry(`{"command": ["x"]}`):             `"command" must be a string`,
		entry(`{"command": "x", "args": "-y"}`): `"args" must be a list of strings`,
		entry(`{"command": "x", "env": {"P": 80}}`): `"env" must be an object whose values are strings`,
		entry(`{"command": "x", "trust": "yes"}`):   `"trust" must be true or false`,
		entry(`{"type": "sse", "url": "y"}`):        "streamable-HTTP",
		entry(`{"command": "${SHOP_UNSET}"}`):       "set the environment variable SHOP_UNSET",
	} {
		_, err := readFile(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "mcp.json") {
			t.Errorf("%s gave %s; want %s", text, got, want)
		}
	}
}
