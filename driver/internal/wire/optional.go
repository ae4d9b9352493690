package wire

import (
	"context"
	"errors"
	"hash/maphash"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/snapshot"
)

// Servers refuse more than any table can foresee. So the parts of a request
// that it can do without, which are some fields and the files, are optional: a
// request that is refused for one of them is sent again without it. If that is
// accepted, the model remembers, and later requests leave the part out at once.

// A partKey identifies an optional part together with its value, since a server
// may refuse one effort, schema or file and take the next.
type partKey uint64

var partSeed = maphash.MakeSeed()

// A field is an optional member of a request.
type field struct {
	path  string // such as "reasoning.summary"
	value any
}

func (f field) key() partKey { return partKey(maphash.String(partSeed, f.path+jsontree.Text(f.value))) }

// A sentFile is a file in a request.
type sentFile struct {
	key   partKey
	image bool
}

// maxRefusals bounds a model's memory. Forgetting costs one refused request for each part.
const maxRefusals = 1 << 14

// refusals is the parts that a model's server has refused.
type refusals struct {
	mu   sync.RWMutex
	keys map[partKey]bool
}

func (r *refusals) has(key partKey) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keys[key]
}

func (r *refusals) add(keys map[partKey]bool) {
	if len(keys) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil || len(r.keys) > maxRefusals {
		r.keys = map[partKey]bool{}
	}
	for key, refused := range keys {
		r.keys[key] = r.keys[key] || refused
	}
}

func (r *Request) omits(key partKey) bool { return r.suspects[key] || r.refused.has(key) }

// Allows reports whether to send an optional field with that value.
func (r *Request) Allows(path string, value any) bool {
	f := field{path, value}
	if r.omits(f.key()) {
		return false
	}
	r.fields = append(r.fields, f)
	return true
}

// Add returns o with an optional field, under the last name in its path, unless
// the value is empty or has been refused.
func (r *Request) Add(o Object, path string, value any) Object {
	if with := o.Maybe(lastName(path), value); len(with) > len(o) && r.Allows(path, value) {
		return with
	}
	return o
}

// negotiate sends a request, and again for as long as a refusal points to
// optional parts that have not been tried.
func (m *Model) negotiate(ctx context.Context, body net.Buffers, s *Stream) error {
	var (
		unused   = *s
		suspects = map[partKey]bool{} // false for a field that has proved innocent
		earlier  string               // the last refusal, if it named a field
		named    partKey
	)
	for {
		flush := s.restoreNames()
		err := m.endpoint.exchange(ctx, body, s, m.codec.Decoder(s))
		if err == nil {
			flush()
		}
		if begun := err == nil || s.size > 0; begun {
			m.refused.add(suspects)
			return err
		}
		f, _ := errors.AsType[snapshot.Failure](err)
		if earlier != "" && f.Message == earlier {
			suspects[named] = false
		}
		blamed, isField := s.Request.blame(f, reportBody(s.refusal).Object("error").String("param"))
		if len(blamed) == 0 || ctx.Err() != nil {
			return err
		}
		if earlier = ""; isField {
			earlier, named = f.Message, blamed[0]
		}
		for _, key := range blamed {
			suspects[key] = true
		}
		*s = unused
		s.Request.suspects = suspects
		if body, err = m.encode(&s.Request, s.Request.Request); err != nil {
			return err
		}
	}
}

var tooMuch = regexp.MustCompile(`(?i)too (large|many|much)|exceed|maximum|at most|up to`)

// blame returns the optional parts that a refusal may be about. Some servers
// give the field that they mean as param.
func (r *Request) blame(f snapshot.Failure, param string) (keys []partKey, isField bool) {
	aboutFiles := f.Kind == snapshot.FailureFile || strings.Contains(f.Message, "payload size")
	if f.Status == http.StatusRequestEntityTooLarge || aboutFiles && tooMuch.MatchString(f.Message) {
		// Half at a time, so that the prompt's cache is not lost again with each new file.
		for _, file := range r.files[:len(r.files)/2] {
			keys = append(keys, file.key)
		}
		return keys, false
	}

	// Step mends the other kinds, provided that the request has what they name.
	final := f.Kind == snapshot.FailurePermanent ||
		f.Kind == snapshot.FailureReasoning && !r.hasReasoning || f.Kind == snapshot.FailureFile && !r.HasFiles
	invalid := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, f.Status)
	if !final || !invalid {
		return nil, false
	}
	candidates := slices.DeleteFunc(slices.Clone(r.fields), func(sent field) bool {
		_, tried := r.suspects[sent.key()]
		return tried || r.keeps(sent.path, f)
	})
	if named, ok := firstNamed(candidates, param+" "+f.Message); ok {
		return []partKey{named.key()}, true
	}
	// A server that knows no documents or audio may not say what it failed to parse.
	for _, file := range r.files {
		if !file.image && f.Status != http.StatusNotFound {
			keys = append(keys, file.key)
		}
	}
	return keys, false
}

// keeps reports whether a field stays even if a refusal names it, because the
// host should hear of the refusal.
func (r *Request) keeps(path string, f snapshot.Failure) bool {
	switch {
	case r.Extra.Get(path) != nil:
		return true
	case effortField.MatchString(path):
		// It may be misspelt, and one session's history is no reason to stop reasoning in all.
		return r.hasOwnEffort() || f.Kind == snapshot.FailureReasoning || placeInConversation.MatchString(f.Message)
	case rangedField.MatchString(path):
		return rangeWords.MatchString(f.Message) // the server takes the setting, with another value
	case path == "store":
		// A server that knows the field would keep the conversation without it.
		return !unknownWords.MatchString(f.Message) && !strings.Contains(f.Message, "not support")
	default:
		return false
	}
}

// otherNames has what servers call a field, besides the last name in its path.
var otherNames = map[string][]string{
	"stream_options":       {"include_usage"},
	"reasoning_effort":     {"reasoning", "thinking", "think"},
	"reasoning.effort":     {"reasoning", "thinking"},
	"reasoning.summary":    {"reasoning summaries"},
	"include":              {"encrypted_content"},
	"response_format":      {"json_schema", "json mode", "structured outputs"},
	"text.format":          {"json_schema", "json mode", "response_format"},
	"output_config.effort": {"output_config"},
	"output_config.format": {"output_config", "schema", "schemas", "grammar"},
	"thinkingConfig":       {"thinking", "thinking_level", "thinking_budget", "include_thoughts"},
	"responseJsonSchema":   {"response_schema", "response_mime_type", "json mode", "schema"},
	"tool_choice":          {"function_calling_config", "forced function calling"},
}

var (
	effortField = regexp.MustCompile(`effort|thinking`)
	rangedField = regexp.MustCompile(`^(temperature|stop|max_)`)
	wordBreak   = regexp.MustCompile(`[_. ]|([a-z])([A-Z])`)
)

// firstNamed returns the field that a refusal names first, in any of the usual
// spellings: "tool_choice", "toolChoice" or "tool choice". A field's own name
// counts before the other names of any.
func firstNamed(fields []field, text string) (named field, found bool) {
	var best []int
	for _, f := range fields {
		for i, name := range append([]string{lastName(f.path)}, otherNames[f.path]...) {
			// Of the names in one path, such as "thinking.adaptive.display", the last ranks first.
			at := regexp.MustCompile(`(?i)[\w.]*\b` + wordBreak.ReplaceAllString(name, `${1}[_. ]?${2}`) + `\b`).FindStringIndex(text)
			if at == nil {
				continue
			}
			if rank := []int{min(i, 1), at[0], -at[1]}; best == nil || slices.Compare(rank, best) < 0 {
				named, best = f, rank
			}
		}
	}
	return named, best != nil
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }
