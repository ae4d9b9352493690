// Package cors lets pages from other origins use a handler.
package cors

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Check returns an error unless an origin is "*", or is written as a browser sends it.
func Check(origin string) error {
	u, err := url.Parse(origin)
	if origin != "*" && (err != nil || u.Host == "" || origin != strings.ToLower(u.Scheme+"://"+u.Host) || strings.Contains(origin, "*")) {
		return fmt.Errorf("%.100q is not an origin; write one like https://app.example.com or http://localhost:5173, with no path", origin)
	}
	return nil
}

// Allow answers the preflights of some origins, and lets their pages read what next
// responds. The origin "*" stands for any, but never with the browser's cookies.
func Allow(origins []string, next http.Handler) http.Handler {
	if len(origins) == 0 {
		return next
	}
	origins = slices.Clone(origins)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Add("Vary", "Origin")
		switch origin := r.Header.Get("Origin"); {
		case origin != "" && origin != "*" && slices.Contains(origins, origin):
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Credentials", "true")
		case slices.Contains(origins, "*"):
			header.Set("Access-Control-Allow-Origin", "*")
		default:
			next.ServeHTTP(w, r)
			return
		}
		if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
			header.Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate, X-Vercel-AI-UI-Message-Stream")
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		header["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers") // the host's Identify may read any
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	})
}
