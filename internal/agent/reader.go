package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pawl/pawl/internal/agent/internal/pager"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/tool"
)

// ReaderName is the name of the tool that reads large results.
const ReaderName = "read_result"

// SkillReaderName is the name of the tool that package skill adds.
const SkillReaderName = "read_skill"

const (
	maxPageBytes    = 16 << 10
	maxPatternBytes = 1 << 10
)

var readerTool = tool.New(ReaderName, "Read or search an earlier result that was too long to show. With find or regex it lists the matching lines; without, it gives a page.",
	readResult, tool.Idempotent(), tool.Timeout(time.Minute))

type readArguments struct {
	Call   string `json:"call" jsonschema:"As the result names it, such as c1."`
	Find   string `json:"find,omitempty" jsonschema:"Text to find, in any case."`
	Regex  string `json:"regex,omitempty" jsonschema:"An RE2 pattern to find within a line."`
	Line   int    `json:"line,omitempty" jsonschema:"Start at this line." pawl:"minimum=0"`
	Offset int    `json:"offset,omitempty" jsonschema:"Start at this byte instead." pawl:"minimum=0"`
}

// journalKey is the key of the calling session's journal in the reader's context.
// No argument names a session, so a model can read only its own results.
type journalKey struct{}

func readResult(ctx context.Context, in readArguments) (string, error) {
	pattern, err := in.pattern()
	if err != nil {
		return "", err
	}
	j, _ := ctx.Value(journalKey{}).(journal.Journal)
	text, found, err := j.ResultText(ctx, in.Call)
	switch {
	case err != nil:
		return "", err
	case !found:
		return "", fmt.Errorf("this conversation keeps no result for the call %.40q; use the id that the result names, or run its tool again", in.Call)
	case in.Offset > len(text):
		return "", fmt.Errorf("the offset is past the end: the result has %d bytes", len(text))
	case in.Offset == 0:
		if in.Offset, err = pager.Line(text, in.Line); err != nil {
			return "", err
		}
	}
	// An AfterTool hook may add to the answer, which must not then lose its middle.
	shown := cmp.Or(tool.Request(ctx).ResultBytes, maxPageBytes)
	limit := min(shown-shown/8, maxPageBytes)
	if pattern == nil {
		return pager.Page(text, in.Offset, limit), nil
	}
	return pager.Search(ctx, text, pattern, in.Offset, limit)
}

// pattern returns what to search for, or nil for a page.
func (in *readArguments) pattern() (pattern *regexp.Regexp, err error) {
	switch {
	case in.Find != "" && in.Regex != "":
		err = errors.New("give find or regex, not both")
	case len(in.Find)+len(in.Regex) > maxPatternBytes:
		err = fmt.Errorf("a search has up to %d bytes", maxPatternBytes)
	case in.Find != "":
		return regexp.Compile("(?i)" + regexp.QuoteMeta(in.Find))
	case in.Regex != "":
		return regexp.Compile(in.Regex)
	}
	return nil, err
}
