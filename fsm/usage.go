package fsm

import (
	"cmp"
	"math/bits"

	"github.com/pawl/pawl/snapshot"
)

// absurd is more than any real count or cost, and leaves room to add.
const absurd = 1 << 53

// chargeReply adds one model call to the run's usage. What the provider left
// out of the input and output counts is estimated. The input count is taken for
// the size of the request, unless the driver gave that size apart.
func (d *draft) chargeReply(usage snapshot.Usage, size snapshot.Figure, blocks []snapshot.Block) {
	usage = sane(usage)
	size = cmp.Or(sane(snapshot.Usage{Input: size}).Input, usage.Input)
	if !usage.Input.Known() {
		usage.Input = snapshot.Figure{Value: d.estimate(), Provenance: snapshot.Estimated}
	}
	if size.Value > 0 && size.Provenance != snapshot.Estimated && d.mended(failureHistory) == 0 {
		d.session.Counters.Drift = size.Value - d.overhead() - d.contextTokens()
	}
	if !usage.Output.Known() {
		usage.Output.Provenance = snapshot.Estimated
		for i := range blocks {
			usage.Output.Value += d.gauge().block(blocks[i])
		}
	}
	d.charge(usage, d.model().Prices)
}

// chargeAttempt is chargeReply for a call that did not finish. One that left
// no trace, such as a refused connection, cost nothing.
func (d *draft) chargeAttempt(usage snapshot.Usage) {
	if reply := d.s.Reply(); reply.Offset() > 0 || sane(usage) != (snapshot.Usage{}) {
		d.chargeReply(usage, snapshot.Figure{}, reply.Blocks())
	}
}

// chargeSummary is chargeReply for a compaction.
func (d *draft) chargeSummary(usage snapshot.Usage, summary string) {
	if usage = sane(usage); !usage.Input.Known() {
		usage.Input = snapshot.Figure{Value: d.gauge().turns(d.s.Context().Prefix(d.run.Work.Cut)), Provenance: snapshot.Estimated}
	}
	if !usage.Output.Known() {
		usage.Output = snapshot.Figure{Value: d.gauge().block(snapshot.Text(summary)), Provenance: snapshot.Estimated}
	}
	d.charge(usage, d.summariser().Prices)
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

// price returns what tokens cost. It never overflows, and is never negative.
func price(tokens, perMillion int64) int64 {
	const million = 1_000_000
	high, low := bits.Mul64(uint64(tokens), uint64(max(perMillion, 0)))
	cost, _ := bits.Div64(min(high, million-1), low, million)
	return int64(min(cost, absurd))
}

// sane makes unavailable the figures that cannot be true, and takes one that
// has a value but no provenance as reported.
func sane(u snapshot.Usage) snapshot.Usage {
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
