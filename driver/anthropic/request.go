package anthropic

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

const (
	minBudget  = 1024
	answerRoom = 4096 // tokens that the default limit leaves beside a budget

	// The most properties of each kind in a schema that Anthropic enforces.
	maxUnions, maxOptional = 16, 24
)

var (
	budgets    = map[string]int64{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24000, "max": 24000}
	breakpoint = object{"type", "ephemeral"}

	// noTool stands in when the history has calls and the request offers no
	// tools, which some servers refuse.
	noTool = wire.Tool{Name: "unavailable", Description: "No tools are available.", Schema: `{"type":"object","properties":{}}`}
)

// caches reports whether to set cache breakpoints: on the tools, the system
// prompt and the last two user messages, which makes the four that are allowed.
func caches(req *wire.Request) bool {
	return !strings.Contains(req.Model.Settings.ExtraBody, `"cache_control"`) && req.Allows("cache_control", true)
}

func (c codec) Body(req *wire.Request) object {
	body := object{"model", c.name}
	if c.vertex {
		body = object{"anthropic_version", "vertex-2023-10-16"}
	}
	limit, thinking, effort := c.thinking(req)
	body = body.With("stream", true).With("max_tokens", limit)
	body = req.Add(body, "stop_sequences", req.Stop)
	body = req.Add(body, "thinking", thinking)
	if body.Get("thinking") == nil || thinking.String("type") == "disabled" { // thinking allows no temperature
		body = req.Add(body, "temperature", req.Temperature)
	}

	output := req.Add(nil, "output_config.effort", effort)
	schema, enforced := enforceable(req.Schema)
	if enforced = enforced && req.TakesSchema() && req.Allows("output_config.format", schema); enforced {
		output = output.With("format", object{"type", "json_schema", "schema", schema})
	}
	if system := req.Instructions(enforced); system != "" {
		body = body.With("system", marked([]any{textBlock(system)}, caches(req)))
	}
	return withTools(body.Maybe("output_config", output), req)
}

func withTools(body object, req *wire.Request) object {
	offered, choice := req.Tools, object{}.Maybe("type", req.ToolChoice)
	switch {
	case len(offered) == 0 && req.HasCalls && req.Extra.Get("tools") == nil:
		offered, choice = []wire.Tool{noTool}, object{"type", "none"}
	case req.ForcedTool != "":
		choice = object{"type", "tool", "name", req.ForcedTool}
	case req.ToolChoice == "required":
		choice = object{"type", "any"}
	}
	var tools []any
	for _, t := range offered {
		tools = append(tools, object{"name", t.Name}.Maybe("description", t.Description).With("input_schema", t.Schema))
	}
	return body.Maybe("tools", marked(tools, caches(req))).Maybe("tool_choice", choice)
}

// thinking translates the reasoning effort, and returns the output limit, which
// is required and has to exceed any budget.
func (c codec) thinking(req *wire.Request) (limit int64, thinking object, effort string) {
	roomy, most := int64(8192), cmp.Or(req.Facts.MaxOutput, math.MaxInt64)
	if c.claude && !strings.Contains(c.name, "claude-3") {
		roomy = 32000
	}
	limit, effort = cmp.Or(req.MaxTokens, min(roomy, most)), req.Effort
	budget, err := strconv.ParseInt(effort, 10, 32)
	if err != nil {
		budget = budgets[effort]
	}
	switch {
	case effort == "none" || err == nil && budget <= 0:
		return limit, object{"type", "disabled"}, ""
	case effort == "" || req.ToolChoice == "required": // a forced call allows no thinking
		return limit, nil, ""
	case err != nil && (c.claude && !req.Facts.Has(catalogue.BudgetOnly) || budget == 0):
		return limit, req.Add(object{"type", "adaptive"}, "thinking.display", "summarized"), strings.Replace(effort, "minimal", "low", 1)
	}
	if req.MaxTokens == 0 {
		budget = min(budget, most-answerRoom)
		limit = max(limit, budget+answerRoom)
	}
	if budget >= limit {
		budget = limit / 2
	}
	if budget = max(budget, minBudget); budget >= limit || c.claude && !beganThinking(req) {
		return limit, nil, ""
	}
	return limit, object{"type", "enabled", "budget_tokens", budget}, ""
}

// beganThinking reports whether the tool loop under way, if there is one, began
// with thinking that will be sent. A budget cannot be set halfway through one.
// Input that follows results may count as the start of a loop or as its middle,
// so both readings have to hold.
func beganThinking(req *wire.Request) bool {
	var reply snapshot.Turn // the earliest since the turn in hand
	next := snapshot.RoleAssistant
	for turn := range req.Turns.Backward() {
		switch {
		case turn.Role == snapshot.RoleAssistant && next == snapshot.RoleUser:
			return true
		case turn.Role == snapshot.RoleAssistant:
			reply = turn
		case turn.Role == snapshot.RoleUser && reply.Blocks.Len() > 0 && !opensWithThinking(req, reply):
			return false
		}
		next = turn.Role
	}
	return true
}

func opensWithThinking(req *wire.Request, reply snapshot.Turn) bool {
	b := reply.Blocks.At(0)
	return b.Type == snapshot.BlockReasoning && signed(wire.NativeData(b, protocol)) &&
		cmp.Or(reply.Model, req.Model.Name) == req.Model.Name && (req.Rebound == 0 || reply.Depth > req.Rebound)
}

var stringFormats = []any{"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}

// enforceable returns the form of an output's schema that Anthropic enforces, if there is one.
func enforceable(schema object) (object, bool) {
	var unions, optional int
	return wire.Rewrite(schema, func(s object) (object, bool) {
		if s.Array("type") != nil || s.Get("anyOf") != nil {
			unions++
		}
		for name := range s.Object("properties").All() {
			if !slices.Contains(s.Array("required"), any(name)) {
				optional++
			}
		}
		s, ok := closedSchema(s)
		return s, ok && unions <= maxUnions && optional <= maxOptional
	})
}

// closedSchema fits a schema to the subset that Anthropic enforces. That has no
// maps, no recursion and no values of unknown type.
func closedSchema(schema object) (object, bool) {
	schema = wire.Describe(schema.Without("$schema", "$id"), func(key string, value any) bool {
		switch key {
		case "type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf", "allOf", "$ref",
			"title", "description":
			return false
		case "format":
			return !slices.Contains(stringFormats, any(schema.String(key)))
		case "minItems":
			return value != jsontree.Raw("0") && value != jsontree.Raw("1")
		default:
			return true
		}
	})
	if wire.HasType(schema, "object") {
		if extra := schema.Get("additionalProperties"); extra != false && (extra != nil || schema.Get("properties") == nil) {
			return nil, false
		}
		schema = schema.With("additionalProperties", false)
	}
	return schema, wire.Typed(schema) && schema.Get("$ref") == nil
}
