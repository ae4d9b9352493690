package teststore

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy carries connections on loopback to one of the test's servers, and
// fails as a network does.
type Proxy struct {
	Address string

	server string

	mu    sync.Mutex
	state linkState // of new connections
	links []*link
}

type linkState int

const (
	carrying linkState = iota
	silent
	cut
)

// A link is a client's connection and, unless it never got so far, the server's.
type link struct {
	ends   []net.Conn
	silent atomic.Bool
}

// NewProxy starts a proxy for the server at an address, until the test ends.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), server: server}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.accept(near)
		}
	}()
	return p
}

// Proxied returns a PostgreSQL store as it is reached through a new proxy.
func (s Store) Proxied(t testing.TB) (Store, *Proxy) {
	t.Helper()
	location := s.url(t)
	p := NewProxy(t, location.Host)
	location.Host = p.Address
	return Store{Kind: s.Kind, Location: location.String()}, p
}

// Silence makes every connection, open or new, deliver nothing that is sent on it.
// Neither end is told.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = silent
	for _, l := range p.links {
		l.silent.Store(true)
	}
}

// Cut closes every connection, open or new.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		l.close()
	}
	p.state, p.links = cut, nil
}

// Restore lets new connections through. Those that are silent stay so.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = carrying
}

func (p *Proxy) accept(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &link{ends: []net.Conn{near}}
	switch p.state {
	case cut:
		l.close()
		return
	case carrying:
		far, err := net.Dial("tcp", p.server)
		if err != nil {
			l.close()
			return
		}
		l.ends = append(l.ends, far)
		go l.carry(near, far)
		go l.carry(far, near)
	case silent:
	}
	p.links = append(p.links, l)
}

func (l *link) carry(from, to net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if l.silent.Load() {
			return
		}
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			l.close()
			return
		}
	}
}

func (l *link) close() {
	for _, end := range l.ends {
		_ = end.Close()
	}
}
