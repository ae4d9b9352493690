// Package console serves Pawl's console: pages on which people watch sessions,
// decide approvals, talk to the agent and ask what if. Mount it beside the
// routes of package server, so that ../v1/ leads from the console to them:
//
//	mux.Handle("/agent/", http.StripPrefix("/agent", server.New(agent, options)))
//	mux.Handle("/agent/console/", http.StripPrefix("/agent/console", console.Handler()))
//
// The handler has only static files, and needs no sign-in. The pages call the
// public routes, so they can do no more than their caller may.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/web"
)

//go:embed assets/*.html assets/*.js assets/*.css assets/*.svg
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes stands in for the system's table, which on Windows may call a script plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler returns the console. Its page is at the path "/".
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the console has only files to get", http.StatusMethodNotAllowed)
		return
	}
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		data, err = fs.ReadFile(web.Files, name)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	header.Set("Cache-Control", "no-cache") // or an upgrade would leave old modules among the new
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
