package provider_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// eachSchema visits a schema and all those within it.
func eachSchema(s node, visit func(node)) {
	if s.v == nil {
		return
	}
	visit(s)
	for keyword, value := range s.members() {
		switch child := (node{value}); keyword {
		case "items", "not", "if", "then", "else", "contains", "propertyNames":
			eachSchema(child, visit)
		case "additionalProperties":
			if _, isBool := value.(bool); !isBool {
				eachSchema(child, visit)
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			for _, item := range child.items() {
				eachSchema(item, visit)
			}
		case "properties", "patternProperties", "$defs", "definitions":
			for _, member := range child.members() {
				eachSchema(node{member}, visit)
			}
		}
	}
}

// toolSchema refuses what any server of the protocol or the model is known to.
func (v *validator) toolSchema(root node) {
	v.need(root.str("type") == "object" && root.has("properties"), "the schema is not an object with properties")
	for _, keyword := range strings.Fields("anyOf oneOf allOf not enum $ref $schema") {
		v.need(!root.has(keyword), "%s at the top of a schema", keyword)
	}
	var parsed jsonschema.Schema
	err := parsed.UnmarshalJSON([]byte(root.String()))
	v.need(err == nil, "not JSON Schema 2020-12: %v", err)

	definitions := root.at("$defs").members()
	eachSchema(root, func(s node) {
		v.need(s.members() != nil, "%s is not a schema object", s)
		types := s.at("type").items()
		if s.has("type") && types == nil {
			types = []node{s.at("type")}
		}
		for _, t := range types {
			name, _ := t.v.(string)
			v.oneOf(cmp.Or(name, "?"), "object array string number integer boolean null")
			v.need(name != "array" || s.has("items"), "an array with no items")
		}
		v.need(!s.has("enum") || s.at("enum").items() != nil, "an empty enum")
		v.need(!strings.Contains(s.str("pattern"), `\p`) && !strings.Contains(s.str("pattern"), "(?="), "the pattern %s", s.at("pattern"))
		if s.has("$ref") {
			name, ok := strings.CutPrefix(s.str("$ref"), "#/$defs/")
			v.need(ok && definitions[name] != nil, "%s leads nowhere", s.at("$ref"))
		}
		var required []any
		for _, name := range s.at("required").items() {
			v.need(!slices.Contains(required, name.v), "%s is required twice", name)
			required = append(required, name.v)
		}
		switch {
		case v.name == claude.name || v.is("claude"):
			v.propertyNames(s, `^[a-zA-Z0-9_.-]{1,64}$`)
		case v.name == google.name || v.is("gemini"):
			v.geminiSchema(s)
		}
	})
	if v.name == google.name {
		for name, definition := range definitions {
			v.need(!mustReach(node{definition}, "#/$defs/"+name, definitions, map[string]bool{}), "a loop of required properties at %s", name)
		}
	}
}

func (v *validator) propertyNames(s node, pattern string) {
	for name := range s.at("properties").members() {
		v.need(patternOf(pattern).MatchString(name), "the property name %q", name)
	}
}

func (v *validator) geminiSchema(s node) {
	v.propertyNames(s, `^[a-zA-Z_][a-zA-Z0-9_]{0,63}$`)
	v.need(!s.has("$ref") || len(s.members()) == 1, "keywords beside a $ref")
	for _, keyword := range strings.Fields("const allOf not exclusiveMinimum patternProperties propertyNames uniqueItems examples x-order") {
		v.need(!s.has(keyword), "the keyword %s", keyword)
	}
	for _, name := range s.at("required").items() {
		v.need(s.at("properties").members()[name.v.(string)] != nil, "%s is required but not defined", name)
	}
	for _, value := range s.at("enum").items() {
		_, isNumber := value.v.(float64)
		text, _ := value.v.(string)
		v.need(isNumber || text != "", "%s in an enum", value)
	}
}

// mustReach reports whether a required property of s leads to a reference.
func mustReach(s node, ref string, definitions map[string]any, seen map[string]bool) bool {
	var leads func(s node, required bool) bool
	leads = func(s node, required bool) bool {
		if to := s.str("$ref"); to == ref && required {
			return true
		} else if key := fmt.Sprint(to, required); to != "" && !seen[key] {
			seen[key] = true
			return leads(node{definitions[strings.TrimPrefix(to, "#/$defs/")]}, required)
		}
		return slices.ContainsFunc(s.at("anyOf").items(), func(branch node) bool { return leads(branch, required) }) ||
			slices.ContainsFunc(s.at("required").items(), func(name node) bool {
				return leads(node{s.at("properties").members()[name.v.(string)]}, true)
			})
	}
	return leads(s, false)
}
