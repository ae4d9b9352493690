package provider_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/snapshot"
)

var schemaPaths = map[string]string{
	chat.name: "tools.0.function.parameters", responses.name: "tools.0.parameters",
	claude.name: "tools.0.input_schema", google.name: "tools.0.functionDeclarations.0.parametersJsonSchema",
}

// offering returns a request with one tool, f.
func offering(schema string, turns ...snapshot.Turn) snapshot.Request {
	req := request(append([]snapshot.Turn{user("Hello")}, turns...)...)
	req.Tools = snapshot.ListOf(snapshot.Tool{Name: "f", Schema: schema})
	return req
}

var propertyNames = rapid.SampledFrom([]string{
	"a", "b", "items", "type", "$ref", "$filter", "page[size]", "page size", "a.b", "-i", "1st", "名前", "城市", "", strings.Repeat("long", 20),
})

// anySchema draws schemas as they are found in the wild: of every draft, and often of none.
func anySchema(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return rapid.SampledFrom([]any{true, false, nil, "string", map[string]any{}, map[string]any{"type": "array"}, map[string]any{"$ref": "#/$defs/a"}})
	}
	child := rapid.OneOf(anySchema(depth-1), anySchema(0))
	list, members := rapid.SliceOfN(child, 0, 3).AsAny(), rapid.MapOfN(propertyNames, child, 0, 3).AsAny()
	values := func(all ...any) *rapid.Generator[any] { return rapid.SampledFrom(all) }
	keywords := map[string]*rapid.Generator[any]{
		"type":       values("object", "array", "string", "STRING", "int", []any{"array", "null"}, []any{"string", "string"}, []any{}, 3, nil),
		"properties": rapid.OneOf(members, list), "patternProperties": members, "$defs": members, "definitions": members,
		"items": rapid.OneOf(child, list), "additionalProperties": child, "not": child, "propertyNames": child,
		"anyOf": list, "oneOf": list, "allOf": list, "prefixItems": list,
		"required": rapid.OneOf(rapid.SliceOfN(propertyNames, 0, 3).AsAny(), values(true, nil, []any{1})),
		"$ref":     values("#", "#/$defs/a", "#/$defs/b", "#/definitions/a", "#/properties/a", "#/properties/page%20size", "#/anyOf/0", "other.json", 1),
		"enum":     values([]any{"x", "y"}, []any{}, []any{"", nil, 1, true}, "x"), "const": values("x", true, nil),
		"pattern": values("^a+$", `\p{L}`, "(?=a)", "(", 1), "exclusiveMinimum": values(true, 0), "minItems": values(1, -1, "1", 1.5),
		"description": values("Words", nil, 1), "uniqueItems": values(true, "yes"), "examples": values([]any{1}, "x"), "x-order": values(1),
		"$schema": values("http://json-schema.org/draft-04/schema#"),
	}
	names := append(slices.Sorted(maps.Keys(keywords)), "type", "properties", "properties", "required", "$defs", "$ref")
	return rapid.Custom(func(t *rapid.T) any {
		schema := map[string]any{}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 6).Draw(t, "keywords") {
			schema[name] = keywords[name].Draw(t, name)
		}
		return schema
	})
}

func TestAnyToolSchemaSuitsEveryProtocol(t *testing.T) {
	schemas := rapid.SliceOfN(anySchema(3), 5, 5)
	rapid.Check(t, func(t *rapid.T) {
		for _, schema := range schemas.Draw(t, "schemas") {
			req := offering(node{schema}.String())
			for _, p := range append(protocols, chat.named("google/gemini-3.8-flash"), chat.named("anthropic/claude-opus-5.5")) {
				sent := p.peer().render(t, req).at(schemaPaths[p.name]).at("properties").members()
				if own := (node{schema}).at("properties").members(); len(sent) < len(own) {
					t.Fatalf("%s was sent the properties %v for %v", p.name, sent, own)
				}
			}
		}
	})
}

// fill returns arguments with every property of a schema, and each title as its value.
func fill(schema node) any {
	if schema.has("items") {
		return []any{fill(schema.at("items"))}
	}
	if !schema.has("properties") {
		return schema.str("title")
	}
	arguments := map[string]any{}
	for name, child := range schema.at("properties").members() {
		arguments[name] = fill(node{child})
	}
	return arguments
}

// calls returns a reply that calls f, with its arguments in two pieces where the protocol streams them.
func (p protocol) calls(arguments string) string {
	quote := func(text string) string { return node{text}.String() }
	cut := strings.IndexByte(arguments, '{') + 1
	switch p.name {
	case chat.name:
		more := `"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":` + quote(arguments[:cut]) + `}}]`
		return events(delta(more), delta(`"tool_calls":[{"index":0,"function":{"arguments":`+quote(arguments[cut:])+`}}]`), done)
	case responses.name:
		return events(item("done", "0", `"type":"function_call","call_id":"a","name":"f","arguments":`+quote(arguments)), completed)
	case claude.name:
		const more = `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":`
		return events(`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
			more+quote(arguments[:cut])+"}}", more+quote(arguments[cut:])+"}}", `{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`)
	default:
		return events(parts(`{"functionCall":{"name":"f","args":`+arguments+`}}`, "STOP"))
	}
}

func TestArgumentsComeBackUnderTheHostsNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leaves := 0
		var object func(depth int) any
		object = func(depth int) any {
			properties := map[string]any{}
			for _, name := range rapid.SliceOfN(propertyNames, 1, 4).Draw(t, "names") {
				leaves++
				switch properties[name] = (map[string]any{"type": "string", "title": strconv.Itoa(leaves)}); rapid.IntRange(0, depth).Draw(t, "kind") {
				case 1:
					properties[name] = object(depth - 1)
				case 2:
					properties[name] = map[string]any{"type": "array", "items": object(depth - 1)}
				}
			}
			return map[string]any{"type": "object", "properties": properties, "required": slices.Sorted(maps.Keys(properties))}
		}
		text, _ := json.Marshal(object(2))
		for _, p := range protocols {
			server, s := p.peer(), &session{}
			s.config = snapshot.Config{Model: server.Describe(), Tools: offering(string(text)).Tools}
			s.submit(snapshot.Text("Hello"))
			written := node{fill(server.render(t, s.invoke.Request).at(schemaPaths[p.name]))}.String()
			got := s.call(t.Context(), server.says(p.calls(written))).text(snapshot.BlockToolCall)
			same(t, p.name+" arguments", parse([]byte(got)).v, fill(parse(text)))

			// The model is shown its call as it wrote it.
			holds(t, strings.ReplaceAll(server.render(t, s.next()).String(), `\"`, `"`), written)
		}
	})
}

func TestWhatASchemaLosesIsStillSaid(t *testing.T) {
	const sound = `{"$defs":{"Node":{"properties":{"next":{"$ref":"#/$defs/Node"}},"type":"object"}},"additionalProperties":false,` +
		`"properties":{"n":{"default":2,"minimum":1,"type":["integer","null"]},"tree":{"$ref":"#/$defs/Node"}},"required":["tree"],"type":"object"}`
	eachProtocol(t, func(t *testing.T, p protocol) {
		sent := func(schema string) node { return p.peer().render(t, offering(schema)).at(schemaPaths[p.name]) }
		same(t, "a sound schema", sent(sound).String(), sound)
		expect(t, sent(`{"properties":{"a":{"type":"array"},"b":{"description":"Count","type":"int"},"c":{"$ref":"#/properties/a"}}}`),
			"properties.a.items", "{}", "properties.b", `{"description":"Count {\"type\":\"int\"}"}`, "$defs.a", `{"items":{},"type":"array"}`)
		expect(t, sent(`{"$ref":"#/definitions/A","definitions":{"A":{"properties":{"x":{"type":"string"}},"required":["x"]}}}`),
			"properties.x.type", `"string"`, "required", `["x"]`)
		expect(t, sent(`{"oneOf":[{"properties":{"k":{"enum":["a"]}},"required":["k"]},{"properties":{"k":{"enum":["b"]},"y":{}}}]}`),
			"properties", `{"k":{"anyOf":[{"enum":["a"]},{"enum":["b"]}]},"y":{}}`, "required", "null")
		sent(`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"b":{"$ref":"#/$defs/B"}},"required":["b"]},"B":{"anyOf":[{"$ref":"#/$defs/A"},{"type":"null"}]}}}`)
	})
}
