package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

// defaultClient keeps enough connections for many sessions at once. It follows
// no redirect to another server, which would be handed the key.
var defaultClient = sync.OnceValue(func() *http.Client {
	client := &http.Client{CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if first := via[0].URL; len(via) > 5 || req.URL.Host != first.Host || req.URL.Scheme != first.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	if t, ok := http.DefaultTransport.(*http.Transport); ok {
		t = t.Clone()
		t.MaxIdleConnsPerHost = t.MaxIdleConns
		if dial := t.DialContext; dial != nil {
			t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return pooledConn{conn}, nil
			}
		}
		client.Transport = t
	}
	return client
})

// A pooledConn sends request bodies through shared buffers. Over plain HTTP a TCP
// connection would allocate 32 KiB for each request, as HTTP/2 does not.
type pooledConn struct{ net.Conn }

type sendBuffer [64 << 10]byte

var sendBuffers = sync.Pool{New: func() any { return new(sendBuffer) }}

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	buf, _ := sendBuffers.Get().(*sendBuffer)
	defer sendBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buf[:]) // the struct hides the connection's own ReadFrom
}
