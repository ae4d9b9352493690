//go:build unix

package temporal_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.temporal.io/api/enums/v1"

	"github.com/pawl/pawl"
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
		"PostgreSQL is down under two servers":    postgresIsDown,
		"connections go silent under two servers": connectionsGoSilent,
		"Temporal is down under workers":          temporalIsDown,
	} {
		all.Go(func() { t.Run(name, test) })
	}
}

func postgresIsDown(t *testing.T) {
	db := teststore.NewServer(t)
	f := fleetOn(t, setup{Store: db.URL(), TTL: defaultTTL})
	f.rideOut(f.hire(2), db.Crash, func() { db.Start(t) })
}

// The database runs throughout, and one server can reach it again before the other.
func connectionsGoSilent(t *testing.T) {
	direct := teststore.New(t, "postgres")
	f := fleetOn(t, setup{TTL: defaultTTL})
	hire := func() (*worker, *teststore.Proxy) {
		proxied, network := direct.Proxied(t)
		f.Store = proxied.Location
		return f.hire(1)[0], network
	}
	a, toA := hire()
	b, toB := hire()
	f.Store = direct.Location
	f.rideOut([]*worker{a, b}, func() {
		toA.Silence()
		toB.Silence()
	}, func() {
		toA.Restore()
		time.Sleep(3 * time.Second)
		toB.Restore()
	})
}

// rideOut has each server run three sessions through an outage of the store. One's
// tool returns during it, as does that of one's sub-agent, and the third's runs on
// past its end. No tool may run twice, which expect and finish would notice.
func (f *fleet) rideOut(servers []*worker, fail, mend func()) {
	replies := map[string]string{}
	begin := func(server *worker, prompt, reply string) *visit {
		session := "s" + strconv.Itoa(len(replies))
		if res := f.post(server, session, prompt); res.StatusCode != http.StatusAccepted {
			f.Fatalf("before the outage, a submit got %s", res.Status)
		}
		replies[session] = reply
		return f.expect("charge")
	}
	var early, late []*visit
	for _, server := range servers {
		early = append(early, begin(server, "use charge lookup", "paid found done"), begin(server, "use helper", "paid found done done"))
		late = append(late, begin(server, "use charge lookup", "paid found done"))
	}

	fail()
	over := time.After(outage)
	for _, charge := range early {
		charge.answer <- "paid"
	}
	if res := f.post(servers[0], "refused", "use"); res.StatusCode != http.StatusServiceUnavailable || res.Header.Get("Retry-After") == "" {
		f.Errorf("during the outage, a submit got %s", res.Status)
	}
	<-over
	mend()

	f.awaitLiveLeases()
	for _, charge := range late {
		charge.answer <- "paid"
	}
	for range replies {
		f.expect("lookup").answer <- "found"
	}
	reader := pawl.New(nil, pawl.Store(f.open()))
	defer reader.Close(f.ctx)
	for id, reply := range replies {
		session := reader.Session(id)
		f.finish(session.Run(must(session.Snapshot(f.ctx)).Run().ID), reply)
	}
}

func (f *fleet) post(server *worker, session, text string) http.Response {
	body := strings.NewReader(`{"text":"` + text + `"}`)
	req := must(http.NewRequestWithContext(f.ctx, http.MethodPost, server.url+"/v1/sessions/"+session+"/runs", body))
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		f.Fatal(err)
	}
	defer res.Body.Close()
	_, _ = io.Copy(io.Discard, res.Body)
	return *res
}

// awaitLiveLeases waits until each lease has been renewed, or wrongly taken.
func (f *fleet) awaitLiveLeases() {
	conn := must(pgx.Connect(f.ctx, f.Store))
	defer conn.Close(f.ctx)
	f.eventually("the leases to be renewed", func() (live bool) {
		check(conn.QueryRow(f.ctx, `SELECT count(*) = 0 FROM pawl_journals WHERE expires < now()`).Scan(&live))
		return live
	})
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
