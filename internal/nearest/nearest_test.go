package nearest_test

import (
	"slices"
	"testing"

	"github.com/pawl/pawl/internal/nearest"
)

func TestName(t *testing.T) {
	tools := []string{"pay", "read", "read_file", "get_weather", "github_create_issue", "ls"}
	for name, want := range map[string]string{
		"functions.pay": "pay", "default_api:read_file": "read_file", "pay<|channel|>commentary": "pay", "create_issue": "github_create_issue",
		"ReadFile": "read_file", "LS": "ls", "get_wether": "get_weather", "pya": "pay", "read_files": "read_file",
		"fly": "", "": "", "...": "", "false": "", "send_email": "",
	} {
		for range 2 {
			if got := nearest.Name(name, slices.Values(tools)); got != want {
				t.Errorf("%q: got %q, want %q", name, got, want)
			}
			slices.Reverse(tools)
		}
	}
}
