package process_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/tool/internal/process"
)

func TestOutputDoesNotDependOnChunking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a\né€😀")), 0, 200, -1).Draw(t, "text")
		limit := rapid.IntRange(8, 64).Draw(t, "limit")
		streamed := ""
		whole, pieces := process.NewOutput(limit, nil), process.NewOutput(limit, func(text string) { streamed += text })
		_, _ = whole.Write([]byte(text))
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 20).Draw(t, "size")) {
			_, _ = pieces.Write(piece)
		}
		got := pieces.String()
		head, rest, cut := strings.Cut(got, "\n[... ")
		_, tail, _ := strings.Cut(rest, " ...]\n")
		if got != whole.String() || cut != (len(text) > limit) || !cut && got != text ||
			!strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || len(head)+len(tail) > limit {
			t.Fatalf("kept %q, and %q in one piece", got, whole)
		}
		streamed, more := strings.CutSuffix(streamed, "\n[more output follows]\n")
		if more != cut || !strings.HasPrefix(text, streamed) || len(streamed) > limit || len(streamed) <= min(len(text), limit)-utf8.UTFMax {
			t.Fatalf("streamed %q", streamed)
		}
	})
}

func TestEnviron(t *testing.T) {
	for variable, passed := range map[string]bool{
		"OPENAI_API_KEY=x": false, "ANTHROPIC_AUTH_TOKEN=x": false, "GEMINI_API_KEY=x": false, "AWS_SECRET_ACCESS_KEY=x": false,
		"OTEL_EXPORTER_OTLP_HEADERS=api-key=x": false, "TEMPORAL_GRPC_META_AUTHORIZATION=x": false, "OTEL_SERVICE_NAME=x": true,
		"GOOGLE_APPLICATION_CREDENTIALS=x": false, "my_apikey=x": false, "PGPASSWORD=x": false, "PAWL_STORE=x": false,
		"DATABASE_URL=postgres://app:x@127.0.0.1/app": false,
		"EDITOR=x": true, "KEYBOARD=x": true, "TOKENIZERS_PARALLELISM=x": true, "FLAGS=API_KEY=x": true, "GIT_CONFIG_KEY_9=x": true,
		"SITE=http://127.0.0.1:8/@x": true, "ALL_PROXY=http://app:x@127.0.0.1:1": true,
	} {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
		if slices.Contains(process.Environ(), variable) != passed {
			t.Errorf("%s: passed on should be %v", variable, passed)
		}
	}
}
