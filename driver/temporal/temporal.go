// Package temporal runs sessions on many machines. Temporal places each on a
// worker, moves it if that worker dies, and keeps its timers. The store, which
// every machine must reach, holds everything else.
//
//	cluster, err := temporal.New(ctx, client, backend)
//
// A server records commands and wakes the cluster:
//
//	agent := pawl.New(model, tools, pawl.Store(backend), pawl.Handoff(cluster.Wake))
//	go agent.Serve(ctx)
//
// A worker has the same agent without the handoff, and does the work:
//
//	err = cluster.Work(ctx, pawl.New(model, tools, pawl.Store(backend)))
//
// Only the ids of namespaces and sessions, times and errors cross Temporal.
package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/pawl/pawl/store"
)

// Running workflows refer to these names, so they cannot change.
const (
	workflowName = "pawl.session"
	activityName = "pawl.drive"
	signalName   = "wake"
)

const (
	wakeTimeout = 10 * time.Second

	// taskTimeout is how long a worker that dies during a workflow task delays
	// the session. The tasks themselves take about a millisecond.
	taskTimeout = 5 * time.Second
)

// A Cluster is the workers of one store. It is safe for concurrent use.
type Cluster struct {
	client client.Client
	queue  string
}

// New returns the cluster of a store. Its task queue and workflows are named
// after the store's id, so many stores can share one Temporal namespace. The
// caller closes the client and the store, after its agents.
func New(ctx context.Context, c client.Client, backend store.Backend) (*Cluster, error) {
	if c == nil || backend == nil {
		return nil, errors.New("temporal: a cluster needs a client and a store")
	}
	if !backend.Info().Durable {
		return nil, errors.New("temporal: workers cannot share a store in memory; use PostgreSQL")
	}
	// A new store has no lasting id until its first lease.
	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "cluster-" + rand.Text()}})
	if err == nil {
		err = backend.Release(ctx, store.ReleaseRequest{Lease: lease, Force: true})
	}
	if err != nil {
		return nil, fmt.Errorf("temporal: cannot identify the store: %w", err)
	}
	return &Cluster{client: c, queue: "pawl/" + url.PathEscape(backend.Info().ID)}, nil
}

// Wake has a worker drive a session, and returns once Temporal has recorded
// that. Waking a session that has nothing to do is harmless. It is the function
// to give to pawl.Handoff.
func (c *Cluster) Wake(ctx context.Context, namespace, session string) error {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	to := addressOf(namespace, session)
	options := client.StartWorkflowOptions{ID: c.workflowID(to), TaskQueue: c.queue, WorkflowTaskTimeout: taskTimeout}
	if _, err := c.client.SignalWithStartWorkflow(ctx, options.ID, signalName, nil, options, workflowName, to); err != nil {
		return fmt.Errorf("temporal: cannot wake session %q: %w", session, err)
	}
	return nil
}

// An address names a session. Its parts are percent-encoded, because a
// namespace may hold any bytes and Temporal carries only UTF-8.
type address struct {
	Namespace string `json:"namespace"`
	Session   string `json:"session"`
}

func addressOf(namespace, session string) address {
	return address{url.PathEscape(namespace), url.PathEscape(session)}
}

func (a address) decode() (namespace, session string, err error) {
	if namespace, err = url.PathUnescape(a.Namespace); err == nil {
		session, err = url.PathUnescape(a.Session)
	}
	return namespace, session, err
}

// workflowID is within Temporal's 1,000 bytes for the longest namespace and id.
func (c *Cluster) workflowID(a address) string { return c.queue + "/" + a.Namespace + "/" + a.Session }
