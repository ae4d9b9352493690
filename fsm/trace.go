package fsm

const maxTraceBytes = 1 << 10

// keptTrace returns what is stored of a trace context. Telemetry never fails a
// command, and part of a context is of no use, so one that is too long is left out.
func keptTrace(trace string) string {
	if len(trace) > maxTraceBytes {
		return ""
	}
	return trace
}
