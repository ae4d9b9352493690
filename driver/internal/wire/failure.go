package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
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

// GaveUp returns the failure of a reply that the provider ended with a finish
// reason that means an error on its side.
func GaveUp(reason string) error {
	return transient("the model could not finish its reply: %s", reason)
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// Vendors agree on no codes, so errors are known by their wording.
var (
	overflowWords = anyOf(
		`context_length_exceeded`, `exceed_context_size`, `context_window_exceeded`,
		`(prompt|input)( is)? too long`, `maximum (context|prompt) length`, `reduce the length of the (messages|prompt)`,
		`exceed(s|ed)? .{0,40}context (window|size|length|limit)`, `context (window|size|length) .{0,20}exceed`,
		`(greater|longer|larger) than .{0,30}(context (length|size|window)|model length)`,
		`(input|prompt) (tokens?|length).{0,40}exceed`, `exceeded model token limit`, `too many (input )?tokens`,
		`(content|text|output)': string too long`, `context length of only`, `prompt exceeds max length`, `range of input length`, "`inputs` tokens \\+",
	)
	reasoningWords = anyOf(
		`thought.?signature`, `(invalid|missing|corrupted) .?signature`, `thinking\.signature`,
		`thinking.? (or .redacted_thinking. )?block`, `expected .thinking.`, `encrypted.content`,
		`type 'reasoning'`, `'reasoning' item`, `reasoning_(content|details)`,
		`property 'reasoning'`, `assistant\.reasoning`,
		// The provider's own blocks are stripped with the reasoning.
		`(server|mcp)_tool_use`, `\w_tool_result`, `\.citations\b`, `encrypted_index`,
		`unknown parameter: 'input\[`, `item with id .{0,80} not found`, `duplicate item`,
	)
	fileWords = anyOf(
		`\bimages?\b`, `image_(url|parse|too|file)`, `(invalid|input)_(image|file|audio)`, `\bpdf\b`, `(media|mime).?type`,
		`file_data`, `inline_?data`, `document has no pages`, `\.document\.`, `(fetch|download).{0,40}(url|file)`, `multimodal`,
	)
	contentWords = anyOf(
		`content.?filter`, `content.(management.)?policy`, `ResponsibleAIPolicy`, `usage polic`, `flagged`,
		`data_inspection_failed`, `content exists risk`,
	)
	exhaustedWords = anyOf(
		`insufficient.(quota|balance|credits|funds)`, `billing_(hard_limit|not_active|error)`, `credit balance`,
		`exceeded_current_quota`, `spend(ing)?.(limit|cap)`, `PerDay`, `limit: 0\b`,
	)
)

// impliedStatus gives an error inside a stream the status that the same error
// has as a response. The first match counts.
var impliedStatus = []struct {
	words  *regexp.Regexp
	status int
}{
	{anyOf(`rate_limit`, `too_many_requests`, `resource_exhausted`, `quota`), http.StatusTooManyRequests},
	{anyOf(`overloaded`), 529},
	{anyOf(`authentication`, `unauthenticated`, `invalid_api_key`), http.StatusUnauthorized},
	{anyOf(`billing`), http.StatusPaymentRequired},
	{anyOf(`permission`), http.StatusForbidden},
	{anyOf(`not_found`), http.StatusNotFound},
	{anyOf(`request_too_large`), http.StatusRequestEntityTooLarge},
	{anyOf(`invalid`, `bad_?request`, `unsupported`, `failed_precondition`, `context`, `image`, `content_filter`, `policy`), http.StatusBadRequest},
}

// A report is what an error's body says, in whichever vendor's layout.
type report struct {
	message, codes, requestID string
	status                    int
	delay                     time.Duration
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
		requestID: outer.String("request_id"),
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
	f := snapshot.Failure{
		Kind:    kindOf(status, r.codes+" "+r.message[:min(len(r.message), 2*maxMessage)]),
		Message: cmp.Or(r.message, http.StatusText(status), "the provider reported an error"),
		Status:  status, RequestID: r.requestID,
	}
	if status/100 == 3 {
		f.Message = "the server redirects elsewhere: give its final address as the base URL"
	}
	switch advice := s.header.Get("X-Should-Retry"); {
	case f.Kind == snapshot.FailurePermanent && status == http.StatusRequestEntityTooLarge && s.Request.HasFiles:
		f.Kind = snapshot.FailureFile // or the session could never go on
	case f.Kind == snapshot.FailurePermanent && advice == "true":
		f.Kind = snapshot.FailureTransient
	case f.Kind == snapshot.FailureTransient && advice == "false":
		f.Kind = snapshot.FailurePermanent
	}
	if f.Kind == snapshot.FailureTransient {
		f.RetryAfter = cmp.Or(retryAfter(s.header), r.delay)
	}
	return f
}

func kindOf(status int, words string) snapshot.FailureKind {
	// Local servers and gateways report bad input as a 500, or with no status.
	vague := status == 0 || status == http.StatusInternalServerError
	refused := status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusRequestEntityTooLarge ||
		status == http.StatusUnsupportedMediaType || status == http.StatusUnprocessableEntity
	switch {
	case exhaustedWords.MatchString(words), strings.Contains(words, "model_not_found"):
		return snapshot.FailurePermanent
	case (refused || vague) && overflowWords.MatchString(words):
		return snapshot.FailureOverflow
	case (refused || status == 0) && reasoningWords.MatchString(words):
		return snapshot.FailureReasoning
	case (refused || status == 0 || status == http.StatusForbidden) && contentWords.MatchString(words):
		return snapshot.FailureContent
	case refused && fileWords.MatchString(words), vague && strings.Contains(words, "input is not supported"):
		return snapshot.FailureFile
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
