package modelhttp_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/modelhttp"
	"github.com/pawl/pawl/driver/modeltest"
	"github.com/pawl/pawl/snapshot"
)

func TestTheExampleConforms(t *testing.T) {
	modeltest.RunHTTP(t, modeltest.Protocol{
		Open:   func(url, key string) driver.Model { return acme{url, key} },
		Encode: encodeAcme,
	})
}

func encodeAcme(r modeltest.Reply) (body string) {
	add := func(name string, e acmeEvent) {
		data, _ := json.Marshal(e)
		body += "event: " + name + "\ndata: " + string(data) + "\n\n"
	}
	for _, text := range r.Text {
		add("text", acmeEvent{Text: text})
	}
	for i, call := range r.Calls {
		add("call", acmeEvent{Block: 1 + i, ID: call.ID, Tool: call.Name, Text: call.Input})
	}
	add("end", acmeEvent{Reason: r.Finish, In: r.InputTokens, Out: r.OutputTokens})
	return body
}

func TestClassify(t *testing.T) {
	photo := snapshot.ListOf(snapshot.File("image/png", []byte("PNG")))
	for _, c := range []struct {
		status int
		block  snapshot.Block
		body   string
		want   snapshot.Failure
	}{
		{413, snapshot.Text("a"), "No", snapshot.Failure{Kind: "overflow", Message: "No", Status: 413}},
		{413, photo.At(0), "No", snapshot.Failure{Kind: "file", Message: "No", Status: 413}},
		{413, snapshot.Block{Type: snapshot.BlockToolResult, Files: photo}, "No", snapshot.Failure{Kind: "file", Message: "No", Status: 413}},
		{401, snapshot.Text("a"), "No", snapshot.Failure{Kind: "permanent", Message: "No; check the key that was given", Status: 401}},
		{200, snapshot.Text("a"), `{"type":"rate_limit","message":"Wait 2s"}`, snapshot.Failure{Kind: "transient", Message: "Wait 2s", Status: 429, RetryAfter: 2 * time.Second}},
	} {
		req := snapshot.Request{Turns: snapshot.History{}.Append(snapshot.Turn{Blocks: snapshot.ListOf(c.block)})}
		if got := modelhttp.Classify(req, &http.Response{StatusCode: c.status}, []byte(c.body)); got != c.want {
			t.Errorf("got %#v, want %#v", got, c.want)
		}
	}
}

func TestAnEventOverTheLimitIsPermanent(t *testing.T) {
	resp := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("data: " + strings.Repeat("x", 32<<20)))}
	var last error
	for _, err := range modelhttp.Events(snapshot.Request{}, resp) {
		last = err
	}
	if f, _ := errors.AsType[snapshot.Failure](last); f.Kind != snapshot.FailurePermanent {
		t.Errorf("got %v", last)
	}
}
