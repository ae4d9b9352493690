package wire

import (
	"net/http"
	"os"
	"regexp"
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
	MaxCalls    int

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

// headerPart finds a secret beside a scheme or in a list, as in "Bearer X" or "a=X; b=Y".
var headerPart = regexp.MustCompile(`[^\s,;="]{8,}`)

// headerValues returns what the host's headers hold. Any of them may be a
// secret, whatever its name, so no error may repeat it.
func (o *Options) headerValues() (values []string) {
	for name := range o.Header {
		value := o.Header.Get(name)
		if len(value) >= minSecret {
			values = append(values, value)
		}
		values = append(values, headerPart.FindAllString(value, -1)...)
	}
	return values
}
