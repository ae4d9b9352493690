package wire

import (
	"regexp"
	"slices"
	"strings"
)

// A dialect is what a vendor asks of a tool's schema, beyond that it be valid.
type dialect struct {
	protocol, family string // it holds on the vendor's protocol, and for its models behind any other

	propertyName    *regexp.Regexp // nil for any
	keywords        []string       // nil for any
	plainEnums      bool           // only numbers, and strings that are not empty
	bareRefs        bool           // "$ref" has no other keyword beside it
	noRequiredLoops bool           // a definition leads back to itself only through an optional property
}

var dialects = []dialect{
	{protocol: "anthropic", family: "claude", propertyName: regexp.MustCompile(`^[\w.-]{1,64}$`)},
	{
		protocol: "gemini", family: "gemini", propertyName: regexp.MustCompile(`^[a-zA-Z_]\w{0,63}$`),
		keywords: strings.Fields(`$defs $ref type format title description default nullable enum anyOf oneOf
			items prefixItems minItems maxItems minimum maximum minLength maxLength pattern
			properties additionalProperties required propertyOrdering minProperties maxProperties`),
		plainEnums: true, bareRefs: true, noRequiredLoops: true,
	},
}

func (m *Model) dialect() dialect {
	for _, d := range dialects {
		if d.protocol == m.protocol.Name || strings.HasPrefix(m.facts.Name, d.family) {
			return d
		}
	}
	return dialect{}
}

// narrow fits one level of a valid schema to the dialect.
func (d dialect) narrow(schema Object) Object {
	if d.keywords != nil || schema.Get("properties") != nil {
		schema = withoutUndefinedRequired(schema)
	}
	if d.keywords == nil {
		return schema
	}
	if value := schema.Get("const"); value != nil && schema.Get("enum") == nil {
		schema = schema.Without("const").With("enum", []any{value})
	}
	if all := schema.Array("allOf"); len(all) == 1 && schema.Get("anyOf") == nil {
		schema = schema.Without("allOf").With("anyOf", all)
	}
	if ref := schema.Get("$ref"); d.bareRefs && ref != nil && len(schema) > 2 && schema.Get("anyOf") == nil {
		schema = schema.Without("$ref").With("anyOf", []any{Object{"$ref", ref}})
	}
	return Describe(schema, func(key string, _ any) bool {
		switch {
		case key == "$ref" && d.bareRefs:
			return len(schema) > 2
		case key == "enum" && d.plainEnums:
			return slices.ContainsFunc(schema.Array(key), func(v any) bool { return v == "" || !aString.fits(v) && !aNumber.fits(v) })
		default:
			return !slices.Contains(d.keywords, key)
		}
	})
}

// withoutUndefinedRequired moves into the description the required properties
// that a schema does not define.
func withoutUndefinedRequired(schema Object) Object {
	var defined, undefined []any
	for _, value := range schema.Array("required") {
		if name, _ := value.(string); schema.Object("properties").Get(name) != nil {
			defined = append(defined, name)
		} else {
			undefined = append(undefined, name)
		}
	}
	if undefined == nil {
		return schema
	}
	return Describe(schema.With("required", undefined), func(key string, _ any) bool { return key == "required" }).Maybe("required", defined)
}

// references returns the names of the definitions that a schema refers to.
func references(schema any) (names []string) {
	walk(schema, func(s Object) Object {
		if name, ok := strings.CutPrefix(s.String("$ref"), definitionPrefix); ok {
			names = append(names, name)
		}
		return s
	})
	return names
}

// withoutRequiredLoops makes optional each property by which a definition leads back to itself.
func withoutRequiredLoops(definitions Object) (out Object) {
	users := map[string][]string{}
	for name, schema := range definitions.All() {
		for _, used := range references(schema) {
			users[used] = append(users[used], name)
		}
	}
	for name, schema := range definitions.All() {
		leadsBack := map[string]bool{}
		for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
			if !leadsBack[queue[0]] {
				leadsBack[queue[0]], queue = true, append(queue, users[queue[0]]...)
			}
		}
		out = append(out, name, walk(schema, func(s Object) Object {
			required := slices.DeleteFunc(slices.Clone(s.Array("required")), func(value any) bool {
				property, _ := value.(string)
				return slices.ContainsFunc(references(s.Object("properties").Get(property)), func(used string) bool { return leadsBack[used] })
			})
			return s.Without("required").Maybe("required", required)
		}))
	}
	return out
}
