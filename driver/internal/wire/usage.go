package wire

import (
	"math/big"
	"regexp"

	"github.com/pawl/pawl/driver/internal/jsontree"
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
