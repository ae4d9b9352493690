package modeltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
)

var (
	words = Reply{Text: []string{"It is ", "sunny in ", "Oslo."}, Finish: snapshot.FinishStop, InputTokens: 12, OutputTokens: 5}
	calls = Reply{Text: []string{"Let me look."}, Finish: snapshot.FinishToolCalls, InputTokens: 12, OutputTokens: 5, Calls: []Call{
		{"call_1", "weather", `{"city":"Oslo"}`},
		{"call_2", "weather", `{"city":"Oslo"}`}, // the same again, which is another call
		{"call_3", "weather", `{"city":"\"{\" 北京","id":1234567890123456789}`},
	}}
)

// A modelRule holds for any model. It is checked on one that gives reply.
type modelRule struct {
	name  string
	reply Reply
	check func(context.Context, driver.Model, Reply) error
}

var modelRules = []modelRule{
	{"Describe", words, checkDescribe},
	{"Text", words, checkReply},
	{"AwkwardText", Reply{Text: []string{" a\n\n", "data: \"\\", "😀 é\t", "[DONE]"}, Finish: snapshot.FinishStop}, checkReply},
	{"LongText", Reply{Text: []string{strings.Repeat("x", 1<<20)}, Finish: snapshot.FinishStop}, checkReply},
	{"Calls", calls, checkReply},
	{"Length", Reply{Text: []string{"It is"}, Finish: snapshot.FinishLength}, checkReply},
	{"Refusal", Reply{Text: []string{"No."}, Finish: snapshot.FinishContentFilter}, checkRefusal},
	{"AnyHistory", words, checkAnyHistory},
	{"Concurrent", calls, checkConcurrent},
	{"Cancelled", words, checkCancelled},
}

func checkDescribe(_ context.Context, model driver.Model, _ Reply) error {
	if first, second := model.Describe(), model.Describe(); first.Name == "" || !reflect.DeepEqual(first, second) {
		return fmt.Errorf("a model must have a name, and the same description each time: got %+v, then %+v", first, second)
	}
	return nil
}

func checkReply(ctx context.Context, model driver.Model, want Reply) error {
	return stream(ctx, model, question(), nil).is(want)
}

// checkRefusal allows either way of reporting a refusal.
func checkRefusal(ctx context.Context, model driver.Model, want Reply) error {
	r := stream(ctx, model, question(), nil)
	if r.kind() == snapshot.FailureContent {
		return r.misuse
	}
	return r.is(want)
}

func checkAnyHistory(ctx context.Context, model driver.Model, want Reply) error {
	for about, turns := range histories() {
		if err := stream(ctx, model, request(turns...), nil).is(want); err != nil {
			return fmt.Errorf("after %s: %w", about, err)
		}
	}
	return nil
}

func checkConcurrent(ctx context.Context, model driver.Model, want Reply) error {
	var wg sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		wg.Go(func() { errs[i] = checkReply(ctx, model, want) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func checkCancelled(ctx context.Context, model driver.Model, want Reply) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if r := stream(ended, model, question(), nil); r.misuse != nil || r.err == nil {
		return errors.Join(errors.New("a call whose context has ended must fail"), r.misuse)
	}
	return checkReply(ctx, model, want)
}

// is returns an error unless the result is the given reply. The ids of calls
// are not compared, since a protocol may have none.
func (r result) is(want Reply) error {
	if err := errors.Join(r.misuse, r.err); err != nil {
		return err
	}
	var text string
	var got, wanted []any
	for _, b := range r.blocks {
		switch b.Type {
		case snapshot.BlockText:
			text += b.Text
		case snapshot.BlockToolCall:
			got = append(got, b.Name, parse(b.Text))
		default:
		}
	}
	for _, call := range want.Calls {
		wanted = append(wanted, call.Name, parse(call.Input))
	}
	switch input, output := r.Usage.Input, r.Usage.Output; {
	case text != strings.Join(want.Text, ""):
		return fmt.Errorf("the text is %.200q, want %.200q", text, strings.Join(want.Text, ""))
	case !reflect.DeepEqual(got, wanted):
		return fmt.Errorf("the calls are %v, want %v", got, wanted)
	case r.Finish != want.Finish:
		return fmt.Errorf("the finish is %q, want %q", r.Finish, want.Finish)
	case !counts(input, want.InputTokens) || !counts(output, want.OutputTokens):
		return fmt.Errorf("the usage is %+v in and %+v out, want %d and %d, where 0 means not reported",
			input, output, want.InputTokens, want.OutputTokens)
	}
	return nil
}

// counts reports whether a figure is what the provider said. Where that was
// nothing, the driver may estimate it.
func counts(got snapshot.Figure, said int64) bool {
	if said == 0 {
		return !got.Known() || got.Provenance == snapshot.Estimated
	}
	return got.Value == said
}

// parse returns the value of a JSON text with every digit, or else the text.
func parse(text string) (value any) {
	d := json.NewDecoder(strings.NewReader(text))
	if d.UseNumber(); !json.Valid([]byte(text)) || d.Decode(&value) != nil {
		return text
	}
	return value
}
