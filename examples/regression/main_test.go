package main

import (
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/whatif"
)

// A file from "pawl export" serves as well as one that the test records.
const golden = "testdata/complaint.jsonl"

func TestComplaint(t *testing.T) {
	play := func(s *pawl.Session) error {
		_, err := complain(t.Context(), s)
		return err
	}
	// This calls the model and the tools only if the file is missing.
	if err := pawltest.Record(t.Context(), golden, play, model, options(refundLimit)...); err != nil {
		t.Fatal(err)
	}
	if err := pawltest.Rerun(t.Context(), golden, options(refundLimit)...); err != nil {
		t.Fatal(err)
	}
}

// This is what the test above would say if someone raised the limit.
func TestARaisedLimitIsCaught(t *testing.T) {
	err := pawltest.Rerun(t.Context(), golden, options(500)...)
	if err == nil || !strings.Contains(err.Error(), `+ run c1: refund {"order":1042,"dollars":80}`) {
		t.Fatalf("the change was not caught: %v", err)
	}
	t.Log(err)
}

// Unlike a rerun, an eval calls the model.
func TestEval(t *testing.T) {
	agent := pawl.New(model, options(refundLimit)...)
	cases, err := whatif.ReadPrompts("testdata/prompts.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	report, err := whatif.Eval{Agent: agent}.Run(t.Context(), append(cases, whatif.File(golden))...)
	if err != nil || !report.OK() {
		t.Fatal(report, err)
	}
}

func Example() {
	main()
	// Output: I have refunded $50, and asked a manager about the rest.
}
