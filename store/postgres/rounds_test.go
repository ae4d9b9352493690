//go:build unix

package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

// roundCounter tells the size of each round of notices, while there is room to.
type roundCounter struct {
	roundBackend
	sizes chan int
}

type roundBackend interface {
	store.Backend
	store.Bus
	NotifyAll(ctx context.Context, notices []store.Notice) error
}

func (c roundCounter) NotifyAll(ctx context.Context, notices []store.Notice) error {
	select {
	case c.sizes <- len(notices):
	default:
	}
	return c.roundBackend.NotifyAll(ctx, notices)
}

func TestSessionsThatStreamShareARound(t *testing.T) {
	const runs = 5
	b := roundCounter{teststore.New(t, "postgres").Open(t).(roundBackend), make(chan int)}
	stream(t, b, runs, time.Millisecond)
	for timeout, size := time.After(time.Minute), 0; size < runs; {
		select {
		case size = <-b.sizes:
		case <-timeout:
			t.Fatal("no round had news of every session")
		}
	}
}
