package runview

import (
	"regexp"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// stockPhrases stand for the messages that can be a provider's words.
var stockPhrases = map[snapshot.ErrorKind]string{
	snapshot.ModelFailed:      "the model gave no usable reply",
	snapshot.ContextOverflow:  "the conversation is too long for the model",
	snapshot.CompactionFailed: "the conversation could not be shortened",
}

// quotedFault matches the start of a sub-agent's fault in another text.
var quotedFault = regexp.MustCompile(`The agent failed: (\w+): `)

// FaultText returns the message of a run's error as a front end may show it. What can be a
// provider's words is left out, unless the host allows those.
func FaultText(fault *view.Error, providerErrors bool) string {
	if phrase, ok := stockPhrases[fault.Kind]; ok && !providerErrors {
		return phrase
	}
	return ResultText(snapshot.OutcomeError, fault.Message, providerErrors)
}

// ResultText is [FaultText] for the text of a [Result] or an [Outcome], which may quote the
// fault of a sub-agent's run.
func ResultText(outcome snapshot.Outcome, text string, providerErrors bool) string {
	if providerErrors || outcome == snapshot.OutcomeSuccess {
		return text
	}
	for _, at := range quotedFault.FindAllStringSubmatchIndex(text, -1) {
		if phrase, ok := stockPhrases[snapshot.ErrorKind(text[at[2]:at[3]])]; ok {
			return text[:at[1]] + phrase
		}
	}
	return text
}
