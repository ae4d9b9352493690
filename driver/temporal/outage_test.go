//go:build unix

package temporal_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
)

// An outage is longer than the default lease, and than any heartbeat timeout here.
const outage, defaultTTL = 20 * time.Second, 15 * time.Second

// These tests mostly wait, so they all run at once, whatever -parallel says.
func TestOutages(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T){
		"Temporal is down under workers": temporalIsDown,
	} {
		all.Go(func() { t.Run(name, test) })
	}
}

// Temporal times both activities out when it is back. One is retried on the
// worker that has its session. The other's worker is full, so a second gets it.
func temporalIsDown(t *testing.T) {
	server := newDevServer(t)
	var ends []func()
	for _, workers := range []int{1, 2} {
		f := fleetOn(t, setup{Temporal: server.address, Store: teststore.New(t, "postgres").Location, Heartbeat: 2 * brisk, TTL: defaultTTL})
		if workers == 2 {
			f.Sessions = 1
		}
		f.hire(1)
		run := f.submit(f.server().Session("chat"), "use charge lookup")
		charge := f.expect("charge")
		f.hire(workers - 1)
		queue := "pawl/" + f.open().Info().ID
		f.eventually("the workers to have started", func() bool {
			return len(must(f.client.DescribeTaskQueue(f.ctx, queue, enums.TASK_QUEUE_TYPE_ACTIVITY)).GetPollers()) == workers
		})
		ends = append(ends, func() {
			f.awaitRetry("chat")
			charge.answer <- "paid"
			f.expect("lookup").answer <- "found"
			f.finish(run, "paid found done")
			f.awaitWorkflows()
		})
	}
	server.kill()
	time.Sleep(outage)
	server.start()
	for _, end := range ends {
		end()
	}
}

// awaitRetry waits until a second attempt at a session's activity has been
// running for long enough to have done harm.
func (f *fleet) awaitRetry(session string) {
	id := f.workflowID(session)
	f.eventually("the activity to be retried", func() bool {
		described, err := f.client.DescribeWorkflow(f.ctx, id, "")
		if err != nil {
			return false
		}
		for _, a := range described.RawResponse.GetPendingActivities() {
			began := a.GetLastStartedTime()
			return a.GetAttempt() > 1 && began != nil && a.GetLastHeartbeatTime().AsTime().Sub(began.AsTime()) > time.Second
		}
		return true // it has ended, which the caller's checks will explain
	})
}

// A devServer is a Temporal of a test's own, which keeps its state in a file.
type devServer struct {
	t                      *testing.T
	program, file, address string
	process                *exec.Cmd
}

func newDevServer(t *testing.T) *devServer {
	s := &devServer{t: t, program: testenv.Need(t, "PAWL_TEST_TEMPORAL_BIN"), file: filepath.Join(t.TempDir(), "temporal.db")}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	s.address = free.Addr().String()
	check(free.Close())
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *devServer) start() {
	host, port, _ := net.SplitHostPort(s.address)
	s.process = exec.Command(s.program, "server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", s.file)
	s.process.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	check(s.process.Start())
	for tick, deadline := time.Tick(250*time.Millisecond), time.Now().Add(patience); ; <-tick {
		out, err := exec.Command(s.program, "operator", "namespace", "describe", "--namespace", "default", "--address", s.address).CombinedOutput()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			s.kill()
			s.t.Fatalf("Temporal did not start: %s", out)
		}
	}
}

func (s *devServer) kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}
