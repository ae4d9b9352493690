package runview

import (
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// FaultText returns the message of a run's error as a front end may show it. What can be a
// provider's words is left out, unless the host allows those.
func FaultText(fault *view.Error, providerErrors bool) string {
	switch {
	case providerErrors:
	case fault.Kind == snapshot.ModelFailed:
		return "the model gave no usable reply"
	case fault.Kind == snapshot.ContextOverflow:
		return "the conversation is too long for the model"
	case fault.Kind == snapshot.CompactionFailed:
		return "the conversation could not be shortened"
	}
	return fault.Message
}
