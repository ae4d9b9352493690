package wire

import (
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// Options is what the provider package's options fill in.
type Options struct {
	Model       snapshot.Model
	BaseURL     string
	Key         string
	Client      *http.Client
	Header      http.Header
	IdleTimeout time.Duration

	keyVariable string
}

// Configure applies opts to the defaults, which take the key from the named
// environment variable.
func Configure[Option ~func(*Options)](keyVariable string, opts []Option) Options {
	o := Options{
		Key: os.Getenv(keyVariable), Header: http.Header{}, IdleTimeout: 5 * time.Minute,
		keyVariable: keyVariable,
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	o.Key, o.BaseURL = strings.TrimSpace(o.Key), strings.TrimSpace(o.BaseURL)
	return o
}
