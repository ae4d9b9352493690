package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pawl/pawl/store"
)

func checkMail(s *suite) {
	peer, longest := s.peer(), strings.Repeat("-", 128)
	peer.post(alpha, "z", "a", "A", longest)
	s.ok(s.b.Post(s.Context(), alpha, store.Mail{ID: "z", Body: []byte(`"ignored"`)}))
	s.post(beta, "a")
	s.wantInbox(alpha, "z", "a", "A", longest)
	s.wantInboxes(alpha, beta)

	lease := s.acquire(alpha)
	s.is("Release over mail", s.b.Release(s.Context(), store.ReleaseRequest{Lease: lease}), store.ErrMail)
	peer.wantLeased(alpha)
	s.append(lease, commit(1), "a", longest, "never-posted")
	peer.wantInbox(alpha, "z", "A")
	peer.post(alpha, "a") // no longer waiting, so it counts again
	s.append(lease, commit(2))
	s.ok(s.b.Release(s.Context(), store.ReleaseRequest{Lease: lease, Force: true}))
	s.is("consuming under a stale lease", s.try(lease, commit(3), "z"), store.ErrFenced)
	s.release(lease)
	peer.wantInbox(alpha, "z", "A", "a")

	lease = peer.acquire(alpha)
	peer.append(lease, commit(3), "a", "z", "A")
	s.wantInboxes(beta)
	peer.release(lease)

	s.ok(s.b.Release(s.Context(), store.ReleaseRequest{Lease: s.acquire(beta), Force: true}))
	peer.wantInbox(beta, "a")
}

// checkMailRace shows that no mail falls between a writer that is leaving and
// a sender that then finds the journal leased.
func checkMailRace(s *suite) {
	peer := s.peer()
	for round := range 60 {
		ref := store.Ref{Name: fmt.Sprint(round)}
		lease := s.acquire(ref)
		if round%2 == 0 {
			s.append(lease, commit(1))
		}
		released := make(chan error, 1)
		go func() {
			for range round % 4 { // varies who is first
				_, _ = s.b.Inbox(s.Context(), ref)
			}
			released <- s.b.Release(s.Context(), store.ReleaseRequest{Lease: lease})
		}()
		peer.post(ref, "m")
		_, err := peer.b.Acquire(s.Context(), store.AcquireRequest{Ref: ref})
		if release := <-released; release == nil {
			s.is("Acquire after a Post that Release did not see", err, nil)
		} else {
			s.is("Release", release, store.ErrMail)
			s.is("Acquire after a Post that Release saw", err, store.ErrLeased)
		}
		s.wantInbox(ref, "m")
	}
}

// A listener is a call of Listen in progress.
type listener struct {
	notices chan store.Notice
	ended   chan error
}

func (s *suite) listen(ctx context.Context, bus store.Bus) listener {
	l := listener{make(chan store.Notice, 100), make(chan error, 1)}
	go func() { l.ended <- bus.Listen(ctx, func(n store.Notice) { l.notices <- n }) }()
	s.equal("the first notice", receive(s, l.notices), store.Notice{Missed: true})
	return l
}

func receive[T any](s *suite, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		s.Fatal("nothing came from Listen for a minute")
	}
	return value
}

func checkBus(s *suite) {
	bus, ok := s.b.(store.Bus)
	if !ok {
		s.Skip("the back end is not a Bus")
	}
	far, _ := s.peer().b.(store.Bus)
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	here, there := s.listen(s.Context(), bus), s.listen(ctx, far)
	odd := strings.Repeat("\xff\x00'", 85)
	sent := []store.Notice{
		{Ref: alpha, Payload: []byte("same")},
		{Ref: alpha, Payload: []byte("same")},
		{Ref: beta},
		{Ref: store.Ref{Namespace: odd, Name: odd}, Payload: bytes.Repeat([]byte{0, 0xff, '\\'}, store.MaxPayload)[:store.MaxPayload-1]},
		{Ref: alpha, Payload: []byte("last")},
	}
	if bus.Notify(ctx, alpha, make([]byte, store.MaxPayload)) == nil {
		s.Error("a payload of MaxPayload bytes was accepted")
	}
	for _, n := range sent {
		s.ok(bus.Notify(ctx, n.Ref, n.Payload))
	}
	for _, want := range sent {
		for _, l := range []listener{here, there} {
			if got := receive(s, l.notices); got.Ref != want.Ref || got.Missed || !bytes.Equal(got.Payload, want.Payload) {
				s.Fatalf("heard %.40q in %.40q, want %.40q in %.40q", got.Payload, got.Ref, want.Payload, want.Ref)
			}
		}
	}
	cancel()
	s.is("Listen after its context ends", receive(s, there.ended), context.Canceled)
	s.ok(s.b.Close())
	s.is("Listen after Close", receive(s, here.ended), store.ErrClosed)
	if err := bus.Notify(s.Context(), alpha, nil); !errors.Is(err, store.ErrClosed) {
		s.Errorf("Notify after Close: got error %v", err)
	}
}
