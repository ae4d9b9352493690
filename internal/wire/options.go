package wire

import (
	"net/http"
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
}
