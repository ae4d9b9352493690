package provider_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/modelhttp"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

type answering func() (*http.Response, error)

func (a answering) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	return a()
}

func greeting() *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(events(chat.say("Hi")) + chat.end("")))}
}

// timeCall makes a call for a session, and returns how long it took.
func timeCall(t *testing.T, model driver.Model, session string) (time.Duration, error) {
	req, began := request(user("Hello")), time.Now()
	req.Session = session
	_, err := model.Stream(t.Context(), req, func(snapshot.Delta) {})
	return time.Since(began), err
}

func TestModelsWithOneKeyShareAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		client := provider.HTTPClient(&http.Client{Transport: answering(func() (*http.Response, error) {
			if calls++; calls > 1 {
				return greeting(), nil
			}
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"7"}}, Body: http.NoBody}, nil
		})})
		refused, again, other := chat.peer(client), chat.peer(client), chat.peer(client, provider.APIKey("another-tenants"))
		if _, err := timeCall(t, refused, "a"); err == nil {
			t.Fatal("a call alone was not told of its refusal")
		}
		took, err := timeCall(t, other, "b")
		same(t, "another key", []any{took, err}, []any{time.Duration(0), nil})
		took, err = timeCall(t, again, "b")
		same(t, "the same key", []any{took, err}, []any{7 * time.Second, nil})
	})
}

func TestMaxCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := answering(func() (*http.Response, error) { <-time.After(time.Second); return greeting(), nil })
		own := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
			<-time.After(time.Second)
			return script.Say("Hi"), nil
		}}
		for _, model := range []driver.Model{chat.peer(provider.HTTPClient(&http.Client{Transport: slow}), provider.MaxCalls(2)), modelhttp.Gated(own, t.Name(), 2)} {
			var all sync.WaitGroup
			began := time.Now()
			for range 6 {
				all.Go(func() {
					_, err := timeCall(t, model, "")
					same(t, "error", err, nil)
				})
			}
			all.Wait()
			same(t, "six calls of a second", time.Since(began), 3*time.Second)
		}
	})
}

func TestAShortageOnThisMachineIsWaitedOut(t *testing.T) {
	dial := func(to net.IP, errno syscall.Errno) error {
		return &net.OpError{Op: "dial", Addr: &net.TCPAddr{IP: to}, Err: os.NewSyscallError("socket", errno)}
	}
	loopback := net.IPv4(127, 0, 0, 1)
	for cause, short := range map[error]bool{
		dial(loopback, syscall.EMFILE): true, dial(loopback, syscall.ENFILE): true,
		dial(loopback, syscall.ENOBUFS): true, dial(loopback, syscall.EADDRNOTAVAIL): true,
		&net.DNSError{Err: dial(loopback, syscall.EMFILE).Error()}: true,
		dial(net.IPv6loopback, syscall.EADDRNOTAVAIL):              false,
		dial(loopback, syscall.ECONNREFUSED):                       false,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			model := chat.peer(provider.HTTPClient(&http.Client{Transport: answering(func() (*http.Response, error) {
				if time.Since(began) < 10*time.Minute {
					return nil, cause
				}
				return greeting(), nil
			})}))
			_, err := timeCall(t, model, "")
			f, _ := errors.AsType[snapshot.Failure](err)
			same(t, cause.Error(), []bool{err == nil, f.Kind == snapshot.FailureTransient}, []bool{short, !short})
		})
	}
}
