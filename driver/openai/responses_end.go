package openai

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

var responsesFinishes = map[string]snapshot.Finish{
	"completed": snapshot.FinishStop, "max_output_tokens": snapshot.FinishLength, "max_tokens": snapshot.FinishLength,
}

func (c *responsesReply) Whole() (bool, error) {
	response := c.JSON.Object()
	if response.Array("output") == nil {
		return false, nil
	}
	if status := response.String("status"); status == "queued" || status == "in_progress" {
		return true, wire.GaveUp(status)
	}
	return true, c.ended("completed", c.Data)
}

// ended handles the event that ends a reply.
func (c *responsesReply) ended(event string, raw []byte) error {
	var response object
	if raw != nil {
		value, err := jsontree.Parse(raw)
		if err != nil {
			return wire.Malformed(err)
		}
		response, _ = value.(object)
	}
	usage := response.Object("usage")
	input := usage.Object("input_tokens_details")
	c.Usage = snapshot.Usage{
		Input: wire.Reported(usage.Int("input_tokens")), Output: wire.Reported(usage.Int("output_tokens")),
		Reasoning: wire.Reported(usage.Object("output_tokens_details").Int("reasoning_tokens")),
		CacheRead: wire.Reported(input.Int("cached_tokens")), CacheWrite: wire.Reported(input.Int("cache_write_tokens")),
	}
	c.SetCost(usage)

	status := event
	if event == "completed" || event == "done" {
		status = cmp.Or(response.String("status"), "completed")
	}
	if failure := response.Object("error"); len(failure) > 0 {
		return c.Fail(jsontree.Append(nil, failure))
	}
	if status == "failed" || status == "cancelled" {
		return wire.GaveUp(status)
	}
	c.complete(response)
	c.stop.flush()
	if slices.ContainsFunc(c.items, func(it *item) bool { return it.kind == snapshot.BlockOpaque || it.kind == snapshot.BlockFile }) {
		c.Summed(snapshot.Figure{}, snapshot.Figure{}) // the server ran tools of its own
	}
	c.SetFinish(cmp.Or(response.Object("incomplete_details").String("reason"), status), responsesFinishes)
	switch limit := c.Request.Model.Settings.MaxOutputTokens; {
	case c.refused:
		c.Finish = snapshot.FinishContentFilter
	case c.stop.stopped:
		c.Finish, c.ProviderFinish = snapshot.FinishStop, "stop_sequence"
	case limit > 0 && c.Usage.Output.Value == limit && c.Finish == snapshot.FinishStop:
		c.Finish = snapshot.FinishLength // llama.cpp calls such a reply completed
	}
	return nil
}

// complete reads the final list of items, which repeats those that streamed,
// not always under the same ids, and has those that never did.
func (c *responsesReply) complete(response object) {
	named := func(body object) *item {
		if it := cmp.Or(c.byID[itemID(body)], c.byID[body.String("call_id")]); it != nil && it.kind == kindOf(body) {
			return it
		}
		return nil
	}
	listed, unlisted := map[*item]bool{}, map[snapshot.BlockType][]*item{}
	var matches []*item // found first, so that no item of the list is taken for another
	for body := range response.Objects("output") {
		matches = append(matches, named(body))
		listed[named(body)] = true
	}
	for _, it := range c.items {
		if !listed[it] {
			unlisted[it.kind] = append(unlisted[it.kind], it)
		}
	}
	for body := range response.Objects("output") {
		it, kind := matches[0], kindOf(body)
		matches = matches[1:]
		switch {
		case c.Full():
			return
		case it != nil:
		case len(unlisted[kind]) > 0:
			it, unlisted[kind] = unlisted[kind][0], unlisted[kind][1:]
		default:
			it = c.begin(noIndex, "", kind)
		}
		c.done(it, body)
	}
	for _, it := range c.items {
		if !it.streamed {
			c.arguments(it, it.announced)
		}
	}
}

func (c *responsesReply) End(bool) error {
	if c.Finish == "" {
		return wire.ErrCut
	}
	return nil
}
