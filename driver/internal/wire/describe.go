package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// describe names the model, and fills in from the catalogue what the host left out.
func (m *Model) describe(name string) {
	m.facts = catalogue.Lookup(m.protocol.Name, name)
	m.info.Name = m.protocol.Name + ":" + name
	m.info.ContextWindow = cmp.Or(m.info.ContextWindow, m.facts.Window)
	if m.info.Prices != (snapshot.Prices{}) {
		m.facts.Rates = nil // the host's prices are the only ones
	}
	m.info.Prices = cmp.Or(m.info.Prices, m.facts.Prices(time.Now(), 0))
}

// reprice gives a reply its cost where the one set of prices in the run's config
// would make it wrong: the input was long enough for a higher rate, a new rate
// has begun, or the rate depends on the hour, which makes the cost an estimate.
func (m *Model) reprice(s *Stream) {
	u, pinned := &s.Usage, s.Request.Model.Prices
	listed := slices.ContainsFunc(m.facts.Rates, func(r catalogue.Rate) bool { return r.Prices == pinned })
	if !listed || u.Cost.Known() || !u.Input.Known() || !u.Output.Known() {
		return
	}
	p := m.facts.Prices(time.Now(), cmp.Or(s.Context, u.Input).Value) // a rate goes by the input of one pass
	if p == pinned && !m.facts.Hourly {
		return
	}
	u.Cost, u.Currency = costOf(u, p), p.Currency
	if m.facts.Hourly || u.Input.Provenance == snapshot.Estimated || u.Output.Provenance == snapshot.Estimated {
		u.Cost.Provenance = snapshot.Estimated
	}
}
