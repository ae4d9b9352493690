package provider_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/snapshot"
)

// An exchange is a reply's bytes, and what they mean.
type exchange struct {
	protocol
	label string
	stem  string // of its files
	reply []byte
	want  meaning
}

type meaning struct {
	Status    int
	Text      string
	Reasoning string
	ToolCalls []meantCall `json:"tool_calls"`
	Finish    string
	Usage     map[string]int64
	Opaque    []string
	Error     string
}

type meantCall struct {
	ID, Name  string
	Arguments any
}

// load reads the exchanges whose meanings match a pattern below each protocol's folder.
func load(t testing.TB, root, pattern string) (all []exchange) {
	t.Helper()
	for _, p := range protocols {
		paths, _ := filepath.Glob(filepath.Join(root, p.name, pattern+".expected.json"))
		if len(paths) == 0 {
			t.Fatalf("no exchanges of %s in %s", p.name, root)
		}
		for _, path := range paths {
			e := exchange{protocol: p, stem: strings.TrimSuffix(path, ".expected.json")}
			e.label, _ = filepath.Rel(root, e.stem)
			if err := json.Unmarshal(read(path), &e.want); err != nil {
				t.Fatal(err)
			}
			e.reply = slices.Concat(read(e.stem+".sse"), read(e.stem+".response.sse"), read(e.stem+".response.json"))
			all = append(all, e)
		}
	}
	return all
}

func read(path string) []byte { data, _ := os.ReadFile(path); return data }

func fixture(p protocol, name string) string {
	return string(read(filepath.Join("testdata", p.name, name+".sse")))
}

// eachExchange runs a test on the fixtures, and on the recordings of real traffic.
func eachExchange(t *testing.T, test func(*testing.T, exchange)) {
	run := func(t *testing.T, all []exchange) {
		for _, e := range all {
			t.Run(e.label, func(t *testing.T) { test(t, e) })
		}
	}
	t.Run("fixtures", func(t *testing.T) { run(t, load(t, "testdata", "*")) })
	t.Run("recordings", func(t *testing.T) { run(t, load(t, testenv.Need(t, "PAWL_TEST_WIRE"), "*/*")) })
}

func (e exchange) play(t *testing.T, reply io.Reader) result {
	server := e.peer()
	server.status, server.reply = e.want.Status, reply
	return server.ask(t)
}

func TestRepliesMeanWhatTheyShould(t *testing.T) {
	eachExchange(t, func(t *testing.T, e exchange) {
		whole := e.play(t, bytes.NewReader(e.reply))
		trickled := e.play(t, iotest.OneByteReader(bytes.NewReader(e.reply)))
		same(t, "blocks, a byte at a time", trickled.blocks, whole.blocks)
		for _, r := range []result{whole, trickled} {
			got := meaning{
				Status: e.want.Status, Opaque: e.want.Opaque, Finish: string(r.Finish), ToolCalls: []meantCall{},
				Text: r.text(snapshot.BlockText), Reasoning: r.text(snapshot.BlockReasoning), Usage: counts(r.Usage),
			}
			for _, b := range r.of(snapshot.BlockToolCall) {
				got.ToolCalls = append(got.ToolCalls, meantCall{b.ProviderID, b.Name, parse([]byte(cmp.Or(b.Text, "{}"))).v})
			}
			if r.err != nil {
				holds(t, r.err.Error(), strings.Join(strings.Fields(e.want.Error), " "))
				got.Finish, got.Error = "error", e.want.Error
			}
			if e.want.Status != http.StatusOK {
				got.Status = r.failure.Status
			}
			same(t, "meaning", got, e.want)
		}
	})
}

func counts(u snapshot.Usage) map[string]int64 {
	known := map[string]int64{}
	for name, figure := range map[string]snapshot.Figure{
		"input": u.Input, "output": u.Output, "reasoning": u.Reasoning, "cache_read": u.CacheRead, "cache_write": u.CacheWrite,
	} {
		if figure.Known() {
			known[name] = figure.Value
		}
	}
	return known
}

// sibling returns the stem of the exchange that is n later in the same recording.
func (e exchange) sibling(n int) string {
	number, _ := strconv.Atoi(filepath.Base(e.stem))
	return filepath.Join(filepath.Dir(e.stem), strconv.Itoa(number+n))
}

func TestFollowUps(t *testing.T) {
	eachExchange(t, func(t *testing.T, e exchange) {
		server := e.peer()
		s := newSession(server, "Hello")
		if parse(read(e.sibling(-1)+".expected.json")).str("finish") == "pause" {
			s.call(t.Context(), server.says(string(read(e.sibling(-1)+".response.sse"))))
		}
		server.status = e.want.Status
		r := s.call(t.Context(), server.says(string(e.reply)))
		next := s.next()
		sent := server.render(t, next)
		holds(t, string(server.body), e.want.Opaque...)
		for _, other := range protocols {
			if other.name != e.name {
				lacks(t, other.peer().render(t, next).String(), e.want.Opaque...)
			}
		}

		before := parse(read(e.stem + ".request.json")).at(e.list).items()
		after := parse(read(e.sibling(1) + ".request.json")).at(e.list).items()
		if r.err != nil || len(after) <= len(before) {
			return
		}
		want := outline(after[len(before):])
		got := slices.DeleteFunc(outline(sent.at(e.list).items()[1:]), func(line string) bool {
			// Some of the recorded clients dropped items that Pawl sends back.
			return (strings.HasPrefix(line, "signed") || line == "tool_search_output") && !slices.Contains(want, line)
		})
		same(t, "structure", got, want)
	})
}

// outline lists the roles, calls, results and signed parts of messages in any
// protocol. It numbers the ids of calls, which clients are free to rename.
func outline(messages []node) (lines []string) {
	add := func(words ...string) {
		if line := strings.TrimSpace(strings.Join(words, " ")); len(lines) == 0 || line != "text" || lines[len(lines)-1] != line {
			lines = append(lines, line)
		}
	}
	var ids []string
	number := func(id string) string {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return strconv.Itoa(slices.Index(ids, id))
	}
	for _, m := range messages {
		switch kind := cmp.Or(m.str("role"), m.str("type")); kind {
		case "reasoning":
			add("signed", m.str("id"), m.str("encrypted_content"))
			continue
		case "function_call", "function_call_output", "tool":
			add(kind, number(m.str("call_id")+m.str("tool_call_id")), m.str("name"), m.str("namespace"))
		default:
			add(kind)
		}
		// One client wraps reasoning in tags and sends it as text.
		if text := strings.TrimSpace(m.str("content")); text != "" && !strings.HasSuffix(text, "</think>") {
			add("text")
		}
		for _, c := range m.at("tool_calls").items() {
			add(number(c.str("id")), c.str("function.name"), parse([]byte(c.str("function.arguments"))).String())
		}
		for _, part := range slices.Concat(m.at("content").items(), m.at("parts").items()) {
			switch {
			case part.has("text"):
				add("text")
			case part.has("type"):
				add(part.str("type"), part.str("id"), part.str("tool_use_id"), part.str("signature"), part.at("input").String())
			default:
				add(part.str("functionCall.name"), part.at("functionCall.args").String(), part.str("functionResponse.name"))
			}
			if part.has("thoughtSignature") && part.str("thoughtSignature") != placeholder {
				add("signed")
			}
		}
	}
	return lines
}

const placeholder = "skip_thought_signature_validator"

// endings match the event at which a stream may first be taken as complete.
var endings = map[string]*regexp.Regexp{
	chat.name:      regexp.MustCompile(`"finish_reason": ?"\w|\[DONE\]`),
	responses.name: regexp.MustCompile(`"type": ?"response\.(completed|incomplete|failed)"`),
	claude.name:    regexp.MustCompile(`"type": ?"message_stop"`),
	google.name:    regexp.MustCompile(`(?s).*"(finish|block)Reason"`), // the last, since STOP also comes early
}

func TestACutReplyIsNeverASuccess(t *testing.T) {
	eachExchange(t, func(t *testing.T, e exchange) {
		if e.want.Finish == "error" {
			return
		}
		at := endings[e.name].FindIndex(e.reply)[1]
		line, _, _ := bytes.Cut(e.reply[at:], []byte("\n"))
		end := at + len(bytes.TrimSpace(line))

		cuts := []int{end - 1}
		for i := range end {
			if i%(end/40+1) == 0 || e.reply[i] == '\n' && i > 1 && bytes.IndexByte(e.reply[i-2:i], '\n') >= 0 {
				cuts = append(cuts, i+1)
			}
		}
		server := e.peer()
		start := newSession(server, "Hello")
		for _, cut := range cuts {
			if cut >= end {
				continue
			}
			server.reply = bytes.NewReader(e.reply[:cut])
			s := *start
			if r := s.call(t.Context(), server); r.failure.Kind != snapshot.FailureTransient || s.calls != nil {
				t.Fatalf("cut at byte %d of %d: %.300v, and ran %d tools", cut, end, r, len(s.calls))
			}
		}
	})
}
