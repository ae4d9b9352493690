package main

import (
	"context"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// With a vendor's URL in the environment, this binary is a process that drives runs.
func TestMain(m *testing.M) {
	if url := os.Getenv("TENANTS_VENDOR"); url != "" {
		log.Fatal(drive(context.Background(), url, os.Getenv("TENANTS_STORE"), os.Getenv("TENANTS_TEMPORAL"), os.Getenv("TENANTS_ONLY")))
	}
	os.Exit(m.Run())
}

var silent = slog.New(slog.DiscardHandler)

// drive works for all tenants through the resolver, or for only one as a named agent.
func drive(ctx context.Context, url, location, address, only string) error {
	backend, err := teststore.Connect(ctx, location, postgres.LeaseTTL(time.Second))
	if err != nil {
		return err
	}
	tenants := tenantsAt(url)
	agent, _ := newService(tenants, pawl.Store(backend), pawl.Logger(silent))
	if t, ok := tenants[only]; ok {
		model := openai.NewChat("gpt-6.1-sol", provider.BaseURL(t.URL), provider.APIKey(t.Key))
		agent = pawl.New(model, pawl.Name(only), pawl.Tools(t.Tools...), pawl.Store(backend), pawl.Logger(silent))
	}
	if address == "" {
		return agent.Serve(ctx)
	}
	cluster, _, err := join(ctx, address, backend)
	if err != nil {
		return err
	}
	return cluster.Work(ctx, agent, temporal.HeartbeatTimeout(time.Second))
}

func join(ctx context.Context, address string, backend store.Backend) (*temporal.Cluster, client.Client, error) {
	c, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: silent})
	if err != nil {
		return nil, nil, err
	}
	cluster, err := temporal.New(ctx, c, backend)
	return cluster, c, err
}

// fleets say which tenant each of two processes works for. The empty name is all.
var fleets = map[string][]string{"resolved": {"", ""}, "named": names}

func TestTenantsStayApartWhenProcessesAreKilled(t *testing.T) {
	t.Parallel()
	for _, kind := range teststore.Durable {
		for name, fleet := range fleets {
			t.Run(kind+"/"+name, func(t *testing.T) { killRepeatedly(t, teststore.New(t, kind), "", fleet) })
		}
	}
}

func TestTenantsStayApartWhenWorkersAreKilled(t *testing.T) {
	t.Parallel()
	address := testenv.Need(t, "PAWL_TEST_TEMPORAL")
	for name, fleet := range fleets {
		t.Run(name, func(t *testing.T) { killRepeatedly(t, teststore.New(t, "postgres"), address, fleet) })
	}
}

// killRepeatedly submits runs, and has a fleet drive them that is killed while
// model calls and tools are under way. The vendor checks every request.
func killRepeatedly(t *testing.T, place teststore.Store, address string, fleet []string) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	v, backend, sessions := newVendor(t), place.Open(t), []string{"1", "2"}
	wake := func(context.Context, string, string) error { return nil } // Serve finds the work
	if address != "" {
		cluster, c, err := join(ctx, address, backend)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		wake = cluster.Wake
	}
	front, handler := newService(tenantsAt(v.url), pawl.Store(backend), pawl.Handoff(wake), pawl.Logger(silent))
	defer front.Close(ctx)
	runs := map[store.Ref]string{}
	for _, name := range names {
		for _, session := range sessions {
			runs[store.Ref{Namespace: name, Name: session}] = submit(t, handler, name, session)
		}
	}

	start := func() (kill func()) {
		var processes []*exec.Cmd
		for _, only := range fleet {
			self, _ := os.Executable()
			cmd := exec.CommandContext(ctx, self)
			cmd.Env = append(os.Environ(), "TENANTS_VENDOR="+v.url, "TENANTS_STORE="+place.Location, "TENANTS_TEMPORAL="+address, "TENANTS_ONLY="+only)
			if cmd.Stderr = os.Stderr; cmd.Start() != nil {
				t.Fatal("cannot start a process")
			}
			processes = append(processes, cmd)
		}
		return func() {
			for _, cmd := range processes {
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			}
		}
	}
	for _, answered := range []int{3, 5, 6} { // of the 20 that the runs need
		stalled, kill := v.stallAfter(answered), start()
		select {
		case <-stalled:
		case <-ctx.Done():
			t.Error("the fleet did not take the runs up")
		}
		kill()
	}
	v.stallAfter(-1)
	defer start()()

	for ref, run := range runs {
		result, err := front.In(ref.Namespace).Session(ref.Name).Run(run).Wait(ctx)
		if err != nil || result.Text() != "Found." {
			t.Fatalf("%v: %q, %v", ref, result.Text(), err)
		}
		if _, err := replay.Stored(backend, ref).Verify(ctx); err != nil {
			t.Error(err)
		}
		stored := journaltest.Dump(t, backend, ref)
		for _, name := range names {
			if strings.Contains(stored, keyOf(name)) || strings.Contains(stored, "Tracked by "+name) != (name == ref.Namespace) {
				t.Errorf("%v has the key of %s, or results of the wrong tool:\n%s", ref, name, stored)
			}
		}
	}
	v.served(len(sessions))
}
