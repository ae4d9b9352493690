package pawltest_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
)

func TestTheDateDoesNotBreakAGoldenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "golden.jsonl")
	date := pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
		call.Context = append(call.Context, "Today is "+call.Now.UTC().Format(time.DateOnly))
		return nil
	})
	synctest.Test(t, func(t *testing.T) { // in which the year is 2000
		play := func(s *pawl.Session) error {
			run, err := s.Submit(t.Context(), pawl.Input{Text: "What day is it?"})
			if err == nil {
				_, err = run.Wait(t.Context())
			}
			return err
		}
		if err := pawltest.Record(t.Context(), path, play, script.New(script.Say("Saturday.")), date); err != nil {
			t.Fatal(err)
		}
	})
	if golden, _ := os.ReadFile(path); !strings.Contains(string(golden), "Today is 2000-01-01") {
		t.Fatalf("the date is not on record in %s", golden)
	}
	if err := pawltest.Rerun(t.Context(), path, date); err != nil {
		t.Error(err)
	}
}
