package snapshot

import (
	"cmp"
	"math"
	"strconv"

	"github.com/pawl/pawl/internal/codec"
)

// Provenance says where a figure comes from.
type Provenance string

// The provenances. A figure whose provenance is Unavailable has no value; it
// is not zero. The JSON form of Unavailable is "unavailable".
const (
	Unavailable Provenance = ""
	Reported    Provenance = "reported"  // by the provider
	Computed    Provenance = "computed"  // exactly, from reported figures
	Estimated   Provenance = "estimated" // guessed, or a sum with a part missing
)

// String returns the provenance as it is written in JSON.
func (p Provenance) String() string { return cmp.Or(string(p), "unavailable") }

// A Figure is a count and its provenance. The zero Figure is unavailable.
type Figure struct {
	Value      int64      `json:"value"`
	Provenance Provenance `json:"provenance"`
}

// Known reports whether the figure has a value.
func (f Figure) Known() bool { return f.Provenance != Unavailable }

// String returns the value, marked "~" if estimated, or "?" if there is none.
func (f Figure) String() string {
	switch f.Provenance {
	case Unavailable:
		return "?"
	case Estimated:
		return "~" + strconv.FormatInt(f.Value, 10)
	default:
		return strconv.FormatInt(f.Value, 10)
	}
}

func (f Figure) add(g Figure) Figure {
	if !f.Known() && !g.Known() {
		return Figure{}
	}
	sum := Figure{f.Value + g.Value, Computed}
	if g.Value > 0 && sum.Value < f.Value {
		sum.Value = math.MaxInt64
	}
	if !f.Known() || !g.Known() || f.Provenance == Estimated || g.Provenance == Estimated {
		sum.Provenance = Estimated
	}
	return sum
}

// plainFigure is a Figure without its JSON methods.
type plainFigure Figure

// MarshalJSON leaves the value out if there is none.
func (f Figure) MarshalJSON() ([]byte, error) {
	if f == (Figure{}) {
		return []byte(`{"provenance":"unavailable"}`), nil
	}
	b := strconv.AppendInt(append(make([]byte, 0, 64), `{"value":`...), f.Value, 10)
	return append(codec.AppendString(append(b, `,"provenance":`...), string(f.Provenance)), '}'), nil
}

// UnmarshalJSON decodes what MarshalJSON encodes.
func (f *Figure) UnmarshalJSON(data []byte) error {
	*f = Figure{}
	err := codec.Unmarshal(data, (*plainFigure)(f))
	if f.Provenance == "unavailable" {
		*f = Figure{}
	}
	return err
}

// Usage is what one or more model calls consumed. Input includes the tokens
// read from and written to the cache, and Output includes Reasoning.
type Usage struct {
	Input      Figure `json:"input"`
	Output     Figure `json:"output"`
	Reasoning  Figure `json:"reasoning"`
	CacheRead  Figure `json:"cache_read"`
	CacheWrite Figure `json:"cache_write"`

	// Cost is in billionths of a unit of Currency, such as "USD".
	Cost     Figure `json:"cost"`
	Currency string `json:"currency,omitzero"`
}

// Add returns the total. The zero Usage stands for no calls and adds nothing.
// A cost in a second currency is left out, which makes the total an estimate.
func (u Usage) Add(v Usage) Usage {
	if u == (Usage{}) {
		return v
	}
	if v == (Usage{}) {
		return u
	}
	if u.Cost.Known() && u.Currency != v.Currency {
		v.Cost = Figure{}
	}
	return Usage{
		Input: u.Input.add(v.Input), Output: u.Output.add(v.Output), Reasoning: u.Reasoning.add(v.Reasoning),
		CacheRead: u.CacheRead.add(v.CacheRead), CacheWrite: u.CacheWrite.add(v.CacheWrite),
		Cost: u.Cost.add(v.Cost), Currency: cmp.Or(u.Currency, v.Currency),
	}
}

// Prices is what a model charges for a million tokens, in billionths of a unit
// of Currency: 3_000_000_000 is $3 a million. A cache price of zero means the
// Input price.
type Prices struct {
	Currency   string `json:"currency,omitzero"`
	Input      int64  `json:"input,omitzero"`
	Output     int64  `json:"output,omitzero"`
	CacheRead  int64  `json:"cache_read,omitzero"`
	CacheWrite int64  `json:"cache_write,omitzero"`
}
