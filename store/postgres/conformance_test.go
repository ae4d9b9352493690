package postgres_test

import (
	"testing"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
		s := teststore.New(t, "postgres")
		return func() (store.Backend, error) { return teststore.Connect(t.Context(), s.Location) }
	})
}
