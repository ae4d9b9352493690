package runview

import (
	"strings"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// ResultText is [FaultText] for the text of a [Result] or an [Outcome], which quotes the
// fault of a sub-agent's run.
func ResultText(outcome snapshot.Outcome, text string, providerErrors bool) string {
	const failed = "The agent failed: "
	before, fault, _ := strings.Cut(text, failed)
	kind, message, quotes := strings.Cut(fault, ": ")
	if outcome != snapshot.OutcomeError || !quotes {
		return text
	}
	return before + failed + kind + ": " + FaultText(&view.Error{Kind: snapshot.ErrorKind(kind), Message: message}, providerErrors)
}
