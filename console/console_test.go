package console_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/pawl/pawl/console"
	"github.com/pawl/pawl/internal/web"
)

func ask(method, path, tag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header.Set("If-None-Match", tag)
	console.Handler().ServeHTTP(w, r)
	return w
}

func TestServesOnlyItsFiles(t *testing.T) {
	for route, want := range map[string]int{
		"GET /": 200, "HEAD /main.js": 200, "GET /dom.js": 200, "POST /": 405,
		"GET /v1/sessions": 404, "GET /../console.go": 404, "GET /assets/main.js": 404, "GET /.": 404, "GET /types.d.ts": 404,
	} {
		method, path, _ := strings.Cut(route, " ")
		w := ask(method, path, "")
		if w.Code != want {
			t.Errorf("%s: got %d, want %d", route, w.Code, want)
		}
		policy := w.Header().Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", route, policy)
		}
	}
}

func TestEachFileHasOneNameATypeAndATag(t *testing.T) {
	seen := map[string]bool{}
	for _, files := range []fs.FS{os.DirFS("assets"), web.Files} {
		names, _ := fs.Glob(files, "*")
		for _, name := range names {
			if seen[name] {
				t.Errorf("the console's %s hides the shared one", name)
			}
			if seen[name] = true; strings.HasSuffix(name, ".d.ts") {
				continue
			}
			w := ask("GET", "/"+name, "")
			if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" {
				t.Errorf("%s: got %d with %v", name, w.Code, w.Header())
			}
			if again := ask("GET", "/"+name, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
				t.Errorf("%s, with its tag: got %d", name, again.Code)
			}
		}
	}
	if !seen["main.js"] || !seen["dom.js"] {
		t.Errorf("the files are only %v", seen)
	}
}
