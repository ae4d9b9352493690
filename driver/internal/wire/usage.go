package wire

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"time"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// Reported returns a count as a figure, which is unavailable unless ok.
func Reported(n int64, ok bool) snapshot.Figure {
	if !ok {
		return snapshot.Figure{}
	}
	return snapshot.Figure{Value: n, Provenance: snapshot.Reported}
}

// Sum adds counts that a provider reports apart, and leaves out when they are zero.
func Sum(parts ...snapshot.Figure) (sum snapshot.Figure) {
	for _, part := range parts {
		switch {
		case !part.Known():
		case sum.Value == 0:
			sum = part
		case part.Value != 0:
			sum = snapshot.Figure{Value: sum.Value + part.Value, Provenance: snapshot.Computed}
		}
	}
	return sum
}

// AnyCount reports whether an object holds a count above zero.
func AnyCount(counts Object) bool {
	for key := range counts.All() {
		if n, _ := counts.Int(key); n > 0 {
			return true
		}
	}
	return false
}

// Summed says that Usage.Input adds up several passes over the context, as it
// does when the provider runs tools of its own. The input counts of the first
// and last pass, where they are known, give the size of the request.
func (s *Stream) Summed(first, last snapshot.Figure) {
	// The last pass also read the reply's own blocks, which Step counts by itself.
	s.Context = snapshot.Figure{Value: max(first.Value, last.Value-s.opaque), Provenance: snapshot.Computed}
	if s.Context.Value == 0 {
		s.Context = snapshot.Figure{Value: s.Request.Turns.Tokens(), Provenance: snapshot.Estimated}
	}
}

// failedUsage returns the usage of an attempt that failed. A failure has no
// field for the context's size, so a summed input is marked as an estimate.
func (s *Stream) failedUsage() snapshot.Usage {
	u := s.Usage
	if s.Context.Known() && u.Input.Known() {
		u.Input.Provenance = snapshot.Estimated
	}
	return u
}

// A pass is work that the provider bills, and leaves out of the reply's counts.
type pass struct {
	model string // empty for the reply's own
	usage snapshot.Usage
}

// Apart records a pass that is billed apart from the reply's counts.
func (s *Stream) Apart(model string, usage snapshot.Usage) {
	s.apart = append(s.apart, pass{model, usage})
}

// billApart adds those passes to the reply's cost, each at its own model's prices.
func (m *Model) billApart(s *Stream) {
	u, own := &s.Usage, s.Request.Model.Prices
	if s.apart == nil || u.Cost.Provenance == snapshot.Reported || own == (snapshot.Prices{}) {
		return
	}
	u.Cost, u.Currency = cmp.Or(u.Cost, costOf(u, own)), own.Currency
	for _, p := range s.apart {
		prices := own
		if p.model != "" {
			other := catalogue.Lookup(m.protocol.Name, p.model)
			if prices = other.Prices(time.Now(), p.usage.Input.Value); prices == (snapshot.Prices{}) || prices.Currency != own.Currency {
				prices, u.Cost.Provenance = own, snapshot.Estimated
			}
		}
		u.Cost.Value = min(u.Cost.Value+costOf(&p.usage, prices).Value, maxCost)
	}
}

// maxCost is more than any real cost, and leaves room to add.
const maxCost = 1 << 53

func costOf(u *snapshot.Usage, p snapshot.Prices) snapshot.Figure {
	cost := func(tokens, perMillion int64) float64 { return float64(max(tokens, 0)) * float64(perMillion) / 1e6 }
	total := cost(u.Input.Value-u.CacheRead.Value-u.CacheWrite.Value, p.Input) + cost(u.Output.Value, p.Output) +
		cost(u.CacheRead.Value, cmp.Or(p.CacheRead, p.Input)) + cost(u.CacheWrite.Value, cmp.Or(p.CacheWrite, p.Input))
	return snapshot.Figure{Value: int64(math.Round(min(total, maxCost))), Provenance: snapshot.Computed}
}

// SetCost records the cost that a gateway has put in a usage object, if any.
func (s *Stream) SetCost(usage Object) {
	const perDollar, ticksPerUnit = 1_000_000_000, 10
	cost := Sum(scaled(usage.Get("cost"), perDollar), scaled(usage.Object("cost").Get("total_cost"), perDollar))
	if usage.Get("is_byok") == true { // then "cost" is only the gateway's fee
		cost = Sum(cost, scaled(usage.Object("cost_details").Get("upstream_inference_cost"), perDollar))
	}
	if ticks, ok := usage.Int("cost_in_usd_ticks"); ok {
		cost = Reported((ticks+ticksPerUnit/2)/ticksPerUnit, true)
	}
	if cost.Known() {
		s.Usage.Cost, s.Usage.Currency = cost, "USD"
	}
}

// amount is bounded, so that no exponent can make the arithmetic slow.
var amount = regexp.MustCompile(`^\d{1,9}(\.\d{1,40})?([eE](-\d{1,2}|\+?0*\d))?$`)

// scaled multiplies a JSON number exactly, and rounds to the nearest whole.
func scaled(value any, scale int64) snapshot.Figure {
	number, _ := value.(jsontree.Raw)
	if !amount.MatchString(string(number)) {
		return snapshot.Figure{}
	}
	r, _ := new(big.Rat).SetString(string(number))
	r.Mul(r, big.NewRat(scale, 1)).Add(r, big.NewRat(1, 2))
	n := new(big.Int).Quo(r.Num(), r.Denom())
	return Reported(n.Int64(), n.BitLen() < 62)
}
