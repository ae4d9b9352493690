package fair_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/driver/internal/fair"
)

// partyOf reads a key such as "ab1": the namespace a, and its principal b.
func partyOf(key string) fair.Party { return fair.Party{Namespace: key[:1], Principal: key[1:2]} }

func TestTurns(t *testing.T) {
	q := fair.New[string](1, 100)
	for key := range strings.FieldsSeq("ax0 ax1 ax2 ax3 ay1 bx1 bx2 cx1") {
		q.Take(key, partyOf(key), time.Time{})
	}
	var order []string
	for key, ok := "ax0", true; ok; key, ok = q.Next() {
		order = append(order, key)
		q.Leave(key)
	}
	if got, want := strings.Join(order, " "), "ax0 ax1 bx1 cx1 ay1 bx2 ax2 ax3"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}

func TestAFullQueueRefusesThoseWhoFilledIt(t *testing.T) {
	q := fair.New[string](1, 4)
	admit := func(keys string) (admitted []string) {
		for key := range strings.FieldsSeq(keys) {
			if !q.Refuses(partyOf(key)) {
				q.Take(key, partyOf(key), time.Time{})
				admitted = append(admitted, key)
			}
		}
		return admitted
	}
	got := admit("ax0 ax1 ax2 ax3 ax4 ax5 ay1 bx1 bx2 bx3 cx1 cx2 dx1 ex1")
	if want := strings.Fields("ax0 ax1 ax2 ax3 ax4 bx1 bx2 cx1 dx1"); !slices.Equal(got, want) {
		t.Errorf("it admitted %v, want %v", got, want)
	}

	q = fair.New[string](10, 1)
	limited := fair.Party{Namespace: "a", Principal: "x", PrincipalPlaces: 1}
	q.Take("ax0", limited, time.Time{})
	q.Take("ax1", limited, time.Time{})
	if got := admit("ax2 ay1"); !slices.Equal(got, []string{"ay1"}) {
		t.Errorf("with one principal at its limit, it admitted %v", got)
	}
}

func TestLimitsHoldAndNoPlaceIsWasted(t *testing.T) {
	const places, ofNamespace, ofPrincipal = 4, 3, 2
	rapid.Check(t, func(t *rapid.T) {
		q, known := fair.New[string](places, 100), map[string]bool{}
		for _, key := range rapid.SliceOfN(rapid.StringMatching(`[ab][xy][0-3]`), 20, 60).Draw(t, "keys") {
			if party := partyOf(key); known[key] {
				q.Leave(key)
				delete(known, key)
			} else {
				party.NamespacePlaces, party.PrincipalPlaces = ofNamespace, ofPrincipal
				q.Take(key, party, time.Time{})
				known[key] = true
			}
			for more := true; more; _, more = q.Next() {
				continue
			}
			held := func(prefix string) (n int) {
				for key := range maps.Keys(known) {
					if q.Placed(key) && strings.HasPrefix(key, prefix) {
						n++
					}
				}
				return n
			}
			for key := range known {
				spare := min(places-held(""), ofNamespace-held(key[:1]), ofPrincipal-held(key[:2]))
				if spare < 0 || q.Placed(key) == q.Waits(key) || q.Waits(key) && spare > 0 {
					t.Fatalf("%s has %d places to spare; placed: %t, waits: %t", key, spare, q.Placed(key), q.Waits(key))
				}
			}
			if placed, waiting, _ := q.Load(); placed != held("") || placed+waiting != len(known) {
				t.Fatalf("%d are placed and %d wait, of %d", placed, waiting, len(known))
			}
		}
	})
}
