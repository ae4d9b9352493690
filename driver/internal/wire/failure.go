package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/snapshot"
)

func permanent(format string, args ...any) snapshot.Failure {
	return snapshot.Failure{Kind: snapshot.FailurePermanent, Message: fmt.Sprintf(format, args...)}
}

func transient(format string, args ...any) snapshot.Failure {
	return snapshot.Failure{Kind: snapshot.FailureTransient, Message: fmt.Sprintf(format, args...)}
}

// ErrCut is the failure of a stream that ends before its terminal event.
var ErrCut error = transient("the reply was cut off before its end")

// ErrLongEvent is the failure of an event that is longer than [MaxEvent].
var ErrLongEvent error = permanent("an event of the reply is longer than the limit of %d MiB", MaxEvent>>20)

// GaveUp returns the failure of a reply that the provider ended with a finish
// reason that means an error on its side.
func GaveUp(reason string) error {
	return transient("the model could not finish its reply: %s", reason)
}

// A report is what an error's body says, in whichever vendor's layout.
type report struct {
	message, codes, param, requestID string
	status                           int
	delay                            time.Duration
}

// reportBody returns the object that an error's body holds, or nil.
func reportBody(body []byte) Object {
	if len(body) == 0 {
		return nil
	}
	value, _ := jsontree.Parse(body)
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	object, _ := value.(Object)
	return object
}

func readReport(body []byte) report {
	outer := reportBody(body)
	inner := outer
	if e := outer.Object("error"); e != nil {
		inner = e
	}
	r := report{
		message:   cmp.Or(inner.String("message"), outer.String("error"), outer.String("detail"), strings.TrimSpace(string(body))),
		codes:     inner.String("type") + " " + inner.String("code") + " " + inner.String("status"),
		param:     inner.String("param"),
		requestID: outer.String("request_id"),
	}
	if inner.Get("failed_generation") != nil { // Groq's, whatever the code
		r.codes += " tool_use_failed"
	}
	if cause := inner.Object("metadata").String("raw"); cause != "" { // a gateway's upstream error
		r.message += ": " + cause
	}
	for _, key := range []string{"status_code", "code", "status"} {
		n, ok := inner.Int(key)
		if !ok {
			n, _ = strconv.ParseInt(inner.String(key), 10, 64)
		}
		if n >= 400 && n < 600 {
			r.status = cmp.Or(r.status, int(n))
		}
	}
	for detail := range inner.Objects("details") {
		r.delay = cmp.Or(r.delay, duration(detail.String("retryDelay")))
		for violation := range detail.Objects("violations") {
			r.codes += " " + violation.String("quotaId")
		}
	}
	return r
}

// Fail classifies an error that arrived inside the stream.
func (s *Stream) Fail(body []byte) error { return s.classify(0, body) }

// classify turns an error's body into a Failure. A status of zero means that it
// came inside a stream.
func (s *Stream) classify(status int, body []byte) snapshot.Failure {
	s.refusal = body
	r := readReport(body)
	status = cmp.Or(status, r.status)
	for _, implied := range impliedStatus {
		if status == 0 && implied.words.MatchString(r.codes) {
			status = implied.status
		}
	}
	gist := echo.ReplaceAllString(r.message[:min(len(r.message), 2*maxMessage)], "")
	malformed := malformedWords.MatchString(r.codes + " " + gist)
	f := snapshot.Failure{
		Kind:    s.kindOf(status, r.codes+" "+r.param, gist),
		Message: cmp.Or(r.message, http.StatusText(status), "the provider reported an error"),
		Status:  status, RequestID: r.requestID,
	}
	if status/100 == 3 {
		f.Message = "the server redirects elsewhere: give its final address as the base URL"
	}
	switch advice := s.header.Get("X-Should-Retry"); {
	case malformed: // whatever else it says, since it quotes the model
		f.Kind = snapshot.FailureTransient
	case f.Kind == snapshot.FailurePermanent && advice == "true":
		f.Kind = snapshot.FailureTransient
	case f.Kind == snapshot.FailureTransient && advice == "false":
		f.Kind = snapshot.FailurePermanent
	}
	if f.Kind == snapshot.FailureTransient {
		f.RetryAfter = cmp.Or(retryAfter(s.header), r.delay, delayIn(gist))
	}
	return f
}

func (s *Stream) kindOf(status int, codes, message string) snapshot.FailureKind {
	words := codes + " " + message
	// Local servers and gateways report bad input as a 500 or a 502, or with no status.
	vague := status == 0 || status == http.StatusInternalServerError || status == http.StatusBadGateway
	refused := status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusRequestEntityTooLarge ||
		status == http.StatusUnsupportedMediaType || status == http.StatusUnprocessableEntity
	mayOverflow := (refused || vague) && (overflowWords.MatchString(codes) || !rateWords.MatchString(message))
	switch {
	case accountWords.MatchString(words):
		return snapshot.FailurePermanent
	case refused && aboutSchema(words):
		return snapshot.FailurePermanent
	case vague && aboutSchema(words):
		return snapshot.FailureTransient
	case mayOverflow && overflowWords.MatchString(words), neverFits(message):
		if leavesNoRoom(message, s.Request.MaxTokens) {
			return snapshot.FailurePermanent
		}
		return snapshot.FailureOverflow
	case (refused || status == 0) && reasoningWords.MatchString(words):
		return snapshot.FailureReasoning
	case (refused || status == 0 || status == http.StatusForbidden) && contentWords.MatchString(words) && !unknownWords.MatchString(message):
		return snapshot.FailureContent
	case mayOverflow && !s.Request.HasFiles && tooManyTokens(message):
		return snapshot.FailureOverflow
	case refused && fileWords.MatchString(words), vague && strings.Contains(words, "input is not supported"):
		return snapshot.FailureFile
	case mayOverflow && tooManyTokens(message):
		return snapshot.FailureOverflow
	case status == http.StatusRequestEntityTooLarge, (refused || vague) && tooLargeWords.MatchString(words):
		// The same bytes would be refused for ever. Files are most of them, if there are any.
		if s.Request.HasFiles {
			return snapshot.FailureFile
		}
		return snapshot.FailureOverflow
	case vague, status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests:
		return snapshot.FailureTransient
	default:
		return snapshot.FailurePermanent
	}
}

func retryAfter(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	if d := cmp.Or(duration(header.Get("Retry-After-Ms")+"ms"), duration(after+"s")); d > 0 {
		return d
	}
	at, err := http.ParseTime(after)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock, which set the date
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}

func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return max(d, 0)
}
