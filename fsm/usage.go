package fsm

import "github.com/pawl/pawl/snapshot"

// chargeReply adds one model call to the run's usage. What the provider left
// out of the input and output counts is estimated.
func (d *draft) chargeReply(usage snapshot.Usage, blocks []snapshot.Block) {
	usage = sane(usage)
	switch input := usage.Input; {
	case !input.Known():
		usage.Input = snapshot.Figure{Value: d.estimate(), Provenance: snapshot.Estimated}
	case input.Value > 0 && input.Provenance != snapshot.Estimated:
		d.session.Counters.Drift += input.Value - d.estimate()
	}
	if !usage.Output.Known() {
		usage.Output.Provenance = snapshot.Estimated
		for i := range blocks {
			usage.Output.Value += blocks[i].Tokens()
		}
	}
	d.charge(usage, d.model().Prices)
}

// chargeAttempt is chargeReply for a call that did not finish. One that left
// no trace, such as a refused connection, cost nothing.
func (d *draft) chargeAttempt(usage snapshot.Usage) {
	if reply := d.s.Reply(); reply.Offset() > 0 || sane(usage) != (snapshot.Usage{}) {
		d.chargeReply(usage, reply.Blocks())
	}
}

// charge adds usage to the run's, priced if the provider gave no cost.
func (d *draft) charge(u snapshot.Usage, p snapshot.Prices) {
	if u = sane(u); !u.Cost.Known() && p != (snapshot.Prices{}) && u.Input.Known() && u.Output.Known() {
		plain := max(u.Input.Value-u.CacheRead.Value-u.CacheWrite.Value, 0)
		u.Currency = p.Currency
		u.Cost = snapshot.Figure{
			Value: price(plain, p.Input) + price(u.Output.Value, p.Output) +
				price(u.CacheRead.Value, or(p.CacheRead, p.Input)) + price(u.CacheWrite.Value, or(p.CacheWrite, p.Input)),
			Provenance: snapshot.Computed,
		}
		if u.Input.Provenance == snapshot.Estimated || u.Output.Provenance == snapshot.Estimated {
			u.Cost.Provenance = snapshot.Estimated
		}
	}
	d.runChanged = true
	d.run.Usage = d.run.Usage.Add(u)
}

// price multiplies in two parts, so that no real price and count overflow.
func price(tokens, perMillion int64) int64 {
	const million = 1_000_000
	return tokens*(perMillion/million) + tokens*(perMillion%million)/million
}

// sane makes unavailable the figures that cannot be true, and takes one that
// has a value but no provenance as reported.
func sane(u snapshot.Usage) snapshot.Usage {
	const absurd = 1 << 53
	for _, f := range [...]*snapshot.Figure{&u.Input, &u.Output, &u.Reasoning, &u.CacheRead, &u.CacheWrite, &u.Cost} {
		switch {
		case f.Value < 0 || f.Value > absurd || !oneOf(f.Provenance, snapshot.Reported, snapshot.Computed, snapshot.Estimated):
			*f = snapshot.Figure{}
		case f.Value > 0 && !f.Known():
			f.Provenance = snapshot.Reported
		}
	}
	if !u.Cost.Known() {
		u.Currency = ""
	}
	return u
}
