package server

import (
	"net/http"

	"golang.org/x/sync/semaphore"
)

const (
	// A body's elements are counted down to the parts of a chat's messages. No
	// route decodes anything of unbounded length below that.
	bodyLevels   = 4
	bodyElements = 100_000

	// smallBytes is the size up to which a body or a response is never refused for
	// want of memory, so that a full server can still be told to abort.
	smallBytes = 64 << 10
)

// capacity is what all of a handler's requests share.
type capacity struct {
	streams *semaphore.Weighted
	trials  *semaphore.Weighted // the what-ifs under way
	buffers *semaphore.Weighted // the bytes of large bodies and responses

	// decoding is the bytes of the large bodies that have arrived and are being acted
	// on, which takes several times their size.
	decoding *semaphore.Weighted
}

func capacityOf(opts *Options) capacity {
	return capacity{
		streams: semaphore.NewWeighted(int64(opts.MaxStreams)), buffers: semaphore.NewWeighted(opts.MaxBufferBytes),
		decoding: semaphore.NewWeighted(opts.decodingBytes()), trials: semaphore.NewWeighted(maxTrials),
	}
}

func (opts *Options) decodingBytes() int64 { return max(opts.MaxBufferBytes/8, 1) }

// takeStream counts a request that may stay open, until release is called.
func (x *exchange) takeStream() (release func(), err error) {
	streams := x.handler.capacity.streams
	if !streams.TryAcquire(1) {
		return nil, refuse(http.StatusServiceUnavailable, "overloaded", "this server has its limit of %d streams and waits open; try again", x.handler.opts.MaxStreams)
	}
	return func() { streams.Release(1) }, nil
}

// takeBuffer counts a body or a response, until [exchange.releaseBuffers].
func (x *exchange) takeBuffer(size int64) error {
	if size <= smallBytes {
		return nil
	}
	limit := x.handler.opts.MaxBufferBytes
	if size = min(size, limit-x.buffered); !x.handler.capacity.buffers.TryAcquire(size) {
		return refuse(http.StatusServiceUnavailable, "overloaded", "this server has its limit of %d bytes of bodies and responses in hand; try again", limit)
	}
	x.buffered += size
	return nil
}

// awaitDecoding waits for a large body's turn, which lasts until [exchange.releaseBuffers].
func (x *exchange) awaitDecoding(size int64) error {
	if size <= smallBytes {
		return nil
	}
	size = min(size, x.handler.opts.decodingBytes())
	err := x.handler.capacity.decoding.Acquire(x.ctx, size)
	if err == nil {
		x.decoding = size
	}
	return err
}

func (x *exchange) releaseBuffers() {
	if x.buffered > 0 {
		x.handler.capacity.buffers.Release(x.buffered)
		x.handler.capacity.decoding.Release(x.decoding)
		x.buffered, x.decoding = 0, 0
	}
}
