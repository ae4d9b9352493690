package process

import (
	"os"
	"regexp"
	"slices"
)

var (
	// secret matches a variable that configures Pawl itself, whose name says
	// that it holds a credential, or whose value is a URL with a password.
	secret = regexp.MustCompile(`(?i)^(PAWL_|OTEL_\w*HEADERS=|TEMPORAL_(GRPC_META_|CODEC_AUTH=)|([^=]*_)?(API_?)?(KEYS?|TOKENS?|SECRETS?|CREDENTIALS?)[_=]|[^=]*PASS(WORD|WD|PHRASE)|[^=]*=\w[\w+]*://[^/@]*:[^/@]+@)`)

	// needed matches those without which ordinary commands would fail.
	needed = regexp.MustCompile(`(?i)^((https?|all)_proxy|GIT_CONFIG_KEY_\d+)=`)
)

// Environ returns this program's environment without its secrets, such as the
// keys of model providers.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return secret.MatchString(variable) && !needed.MatchString(variable)
	})
}
