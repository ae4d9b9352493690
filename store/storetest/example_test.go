package storetest_test

import (
	"testing"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
		dir := t.TempDir()
		return func() (store.Backend, error) { return jsonl.Open(dir) }
	})
}
