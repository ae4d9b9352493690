package wire

import (
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl/pawl/snapshot"
)

func TestOnlyTheVendorsAddressNeedsAKey(t *testing.T) {
	t.Setenv("PAWL_TEST_KEY", "")
	for about, c := range map[string]struct {
		option  func(*Options)
		refused bool
	}{
		"no options":        {nil, true},
		"a blank key":       {func(o *Options) { o.Key = " \n" }, true},
		"the same address":  {func(o *Options) { o.BaseURL = "https://vendor.test/v1/" }, true},
		"a key":             {func(o *Options) { o.Key = "k" }, false},
		"a key in a header": {func(o *Options) { o.Header.Set("Authorization", "Bearer a-token") }, false},
		"another address":   {func(o *Options) { o.BaseURL = "http://local.test" }, false},
		"a signing client":  {func(o *Options) { o.Client = &http.Client{} }, false},
	} {
		// A model with this error returns it from every call, and never connects.
		err := New("m", Configure("PAWL_TEST_KEY", []func(*Options){c.option}),
			Protocol{Name: "p", DefaultURL: "https://vendor.test/v1", KeyHeader: "Authorization"}, nil).err
		f, _ := errors.AsType[snapshot.Failure](err)
		if refused := f.Kind == snapshot.FailurePermanent && strings.Contains(f.Message, "set PAWL_TEST_KEY"); refused != c.refused {
			t.Errorf("%s: got %v", about, err)
		}
	}
}

func TestTheCacheDropsItsOldestEntries(t *testing.T) {
	var c cache
	request := func(n int) *Request {
		return &Request{Request: snapshot.Request{Turns: snapshot.History{}.Append(snapshot.Turn{ID: strconv.Itoa(n)})}}
	}
	const sessions = 100
	for n := range sessions {
		if c.put(request(n), &transcript{}, 1<<20); c.size > maxCacheBytes {
			t.Fatalf("the cache holds %d bytes", c.size)
		}
	}
	_, oldest := c.take(request(0))
	_, newest := c.take(request(sessions - 1))
	_, again := c.take(request(sessions - 1))
	if oldest != 0 || newest != 1 || again != 0 {
		t.Errorf("known turns: %d of the oldest, %d of the newest, and %d once that was taken", oldest, newest, again)
	}
}

func TestEveryFieldTellsBlocksApart(t *testing.T) {
	for field := range reflect.TypeFor[snapshot.Block]().Fields() {
		var b snapshot.Block
		switch value := reflect.ValueOf(&b).Elem().FieldByIndex(field.Index); field.Name {
		case "Files":
			b.Files = snapshot.ListOf(snapshot.Block{})
		case "Provider":
			b.Provider.Data = "x"
		default:
			value.SetString("x")
		}
		if sameBlocks(snapshot.ListOf(b), snapshot.ListOf(snapshot.Block{})) || !sameBlocks(snapshot.ListOf(b), snapshot.ListOf(b)) {
			t.Errorf("%s is not compared", field.Name)
		}
	}
}
