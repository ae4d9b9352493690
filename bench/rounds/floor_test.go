package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl/bench/internal/trial"
)

// bare sends a run's requests with net/http and reads the replies, but parses nothing.
// If it is given a file, it also appends to that and syncs it twice a round.
func bare(name, url string, file *os.File) trial.Contender {
	round := strings.Repeat(piece, deltas) + result
	history := toolAbout + prompt + strings.Repeat(round, rounds)
	post := func(n int) error {
		resp, err := http.Post(url, "application/json", strings.NewReader(history[:len(history)-(rounds-n)*len(round)]))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return err
	}
	return trial.Contender{Name: name, Sample: func() (trial.Sample, error) {
		return trial.TimeBy(cpuTime, rounds, 0, func() (err error) {
			for n := 0; n <= rounds && err == nil; n++ {
				err = post(n)
				for i := 0; i < 2 && file != nil; i++ {
					_, written := file.WriteString(round)
					err = errors.Join(err, written, file.Sync())
				}
			}
			return err
		})
	}}
}

// BenchmarkFloor sets what any client must spend on a round beside what Pawl and fantasy do.
func BenchmarkFloor(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	url, stop, err := startServer()
	must(err)
	b.Cleanup(func() { must(stop()) })
	sqlite, remove, err := onSQLite()
	must(err)
	b.Cleanup(func() { must(remove()) })
	file, err := os.Create(filepath.Join(b.TempDir(), "log"))
	must(err)
	b.Cleanup(func() { must(file.Close()) })

	p := protocols[len(protocols)-1]
	trial.ReportAll(b, bare("http", url+p.path(), nil), bare("http+syncs", url+p.path(), file),
		timed("pawl", p.pawl(url)), timed("pawl+sqlite", p.pawl(url, sqlite)), timed("fantasy", p.fantasy(url)))
}
