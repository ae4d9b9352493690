package wire

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
)

// A schemaRewriter makes one tool's schema acceptable to a provider, which
// refuses the whole request for one fault in it. What has to go is kept in a
// description, and the tool still validates against the original.
type schemaRewriter struct {
	dialect
	original Object

	renamed map[string]string // the names of properties, from the host's to the model's
	names   map[string]string // of each pointer that a "$ref" holds, the name of its definition
	taken   map[string]bool
	targets Object // by name, what the pointers lead to, in the order of their first use
}

// toolSchema returns the schema to send, and the properties that it renames.
func toolSchema(original Object, d dialect) (Object, map[string]string) {
	w := &schemaRewriter{dialect: d, original: original, renamed: map[string]string{}, names: map[string]string{}, taken: map[string]bool{}}
	root := walk(original, w.repair)
	var definitions Object
	for i := 0; i < len(w.targets); i += 2 { // repairing one may find more
		definitions = append(definitions, w.targets[i], walk(w.targets[i+1], w.repair))
	}
	root = plainRoot(root, definitions)
	if d.noRequiredLoops {
		definitions = withoutRequiredLoops(definitions)
	}
	return walk(root.Maybe("$defs", definitions), d.narrow), w.renamed
}

// A shape is what a keyword's value must be.
type shape int

const (
	anything shape = iota
	oneSchema
	schemaOrBool
	schemaList
	schemaMap
	aString
	aNumber
	aCount
	aBool
	aList
)

// shapes follows JSON Schema 2020-12, against which Anthropic checks a schema.
var shapes = func() map[string]shape {
	all := map[string]shape{}
	for s, keywords := range map[shape]string{
		oneSchema:    "items contains propertyNames not if then else contentSchema",
		schemaOrBool: "additionalProperties unevaluatedProperties unevaluatedItems",
		schemaList:   "anyOf oneOf allOf prefixItems",
		schemaMap:    "properties patternProperties dependentSchemas $defs",
		aString:      "title description format pattern $ref $comment",
		aNumber:      "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
		aCount:       "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains",
		aBool:        "uniqueItems deprecated readOnly writeOnly nullable",
		aList:        "enum required examples",
	} {
		for keyword := range strings.FieldsSeq(keywords) {
			all[keyword] = s
		}
	}
	return all
}()

func (s shape) fits(value any) bool {
	switch v := value.(type) {
	case Object:
		return s == anything || s == oneSchema || s == schemaOrBool || s == schemaMap
	case []any:
		return s == anything || len(v) > 0 && (s == schemaList || s == aList)
	case bool:
		return s == anything || s == oneSchema || s == schemaOrBool || s == aBool
	case string:
		return s == anything || s == aString
	case jsontree.Raw:
		return s == anything || s == aNumber || s == aCount && strings.Trim(string(v), "0123456789") == ""
	default:
		return s == anything
	}
}

// walk applies f to a schema, and then to each schema within the result. The
// schemas true and false become objects, since few providers know them.
func walk(value any, f func(Object) Object) Object {
	schema, _ := value.(Object)
	if value == false {
		schema = Object{"not", Object{}}
	}
	out := Object{}
	for key, value := range f(schema).All() {
		_, isBool := value.(bool)
		switch s := shapes[key]; {
		case s == oneSchema, s == schemaOrBool && !isBool:
			value = walk(value, f)
		case s == schemaList:
			list, _ := value.([]any)
			children := make([]any, len(list))
			for i, child := range list {
				children[i] = walk(child, f)
			}
			value = children
		case s == schemaMap:
			members, _ := value.(Object)
			children := Object{}
			for name, child := range members.All() {
				children = append(children, name, walk(child, f))
			}
			value = children
		}
		out = append(out, key, value)
	}
	return out
}

// repair makes one level of a schema valid, whichever draft it was written for.
func (w *schemaRewriter) repair(schema Object) Object {
	schema = schema.Without("$schema", "$id", "$anchor", "$defs", "definitions") // a definition is brought back when it is used
	if tuple := schema.Array("items"); tuple != nil {
		schema = schema.Without("items").Maybe("prefixItems", tuple)
	}
	if list, ok := schema.Get("required").([]any); ok && len(list) == 0 {
		schema = schema.Without("required")
	}
	types := validTypes(schema.Get("type"))
	definition, resolved := w.definition(schema.String("$ref"))
	schema = Describe(schema, func(key string, value any) bool {
		switch key {
		case "type":
			return types == nil
		case "$ref":
			return !resolved
		case "pattern":
			return !shapes[key].fits(value) || !portablePattern(schema.String(key))
		default:
			return !shapes[key].fits(value)
		}
	})
	if schema = schema.Maybe("type", types); resolved {
		schema = schema.With("$ref", definitionPrefix+definition)
	}
	if HasType(schema, "array") && schema.Get("items") == nil {
		schema = schema.With("items", Object{})
	}
	return w.renameProperties(schema)
}

var typeNames = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// validTypes returns the value of "type" in lower case and without repeats, or
// nil if any of it is not a type.
func validTypes(value any) any {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var types []any
	for _, t := range list {
		name, _ := t.(string)
		if name = strings.ToLower(name); !slices.Contains(typeNames, name) {
			return nil
		}
		if !slices.Contains(types, any(name)) {
			types = append(types, name)
		}
	}
	switch {
	case types == nil:
		return nil
	case isList:
		return types
	default:
		return types[0]
	}
}

// portablePattern reports whether a pattern keeps to what the providers' several
// engines all have: no lookaround, back reference or Unicode class.
func portablePattern(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && !strings.Contains(strings.ToLower(pattern), `\p`)
}

func (w *schemaRewriter) renameProperties(schema Object) Object {
	rename := func(name string) string {
		if w.propertyName == nil || w.propertyName.MatchString(name) {
			return name
		}
		w.renamed[name] = standIn(strings.ReplaceAll(name, "-", "_"), name)
		return w.renamed[name]
	}
	var properties Object
	for name, child := range schema.Object("properties").All() {
		properties = append(properties, rename(name), child)
	}
	var required []any
	for _, value := range schema.Array("required") {
		if name, ok := value.(string); ok && !slices.Contains(required, any(rename(name))) {
			required = append(required, rename(name))
		}
	}
	if required == nil {
		schema = schema.Without("required")
	}
	return schema.Maybe("properties", properties).Maybe("required", required)
}

const definitionPrefix = "#/$defs/"

// definition returns the name in "$defs" for what a reference points to, because
// providers follow no other kind of reference.
func (w *schemaRewriter) definition(ref string) (name string, ok bool) {
	if name, ok = w.names[ref]; ok {
		return name, true
	}
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return "", false
	}
	var target any = w.original
	name = "root"
	for _, step := range steps[1:] {
		name = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		members, _ := target.(Object)
		list, _ := target.([]any)
		target = members.Get(name)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			target = list[i]
		}
	}
	if !oneSchema.fits(target) {
		return "", false
	}
	if !validName.MatchString(name) || w.taken[name] {
		name = standIn(name, ref)
	}
	w.names[ref], w.taken[name], w.targets = name, true, append(w.targets, name, target)
	return name, true
}

// plainRoot makes a schema a plain object at the top, as OpenAI and Anthropic
// insist. It takes in the properties of the schemas that the top combines.
func plainRoot(root, definitions Object) Object {
	properties, required, seen := root.Object("properties"), root.Array("required"), map[string]bool{}
	var absorb func(schema Object, applies bool)
	absorb = func(schema Object, applies bool) {
		for name, child := range schema.Object("properties").All() {
			if known := properties.Object(name); known == nil {
				properties = properties.With(name, child)
			} else if !applies && jsontree.Text(known) != jsontree.Text(child) && root.Object("properties").Get(name) == nil {
				properties = properties.With(name, either(known, child))
			}
		}
		for _, name := range schema.Array("required") {
			if applies && !slices.Contains(required, name) {
				required = append(slices.Clip(required), name)
			}
		}
		if name, ok := strings.CutPrefix(schema.String("$ref"), definitionPrefix); ok && !seen[name] {
			seen[name] = true
			absorb(definitions.Object(name), applies)
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			for branch := range schema.Objects(keyword) {
				absorb(branch, applies && keyword == "allOf")
			}
		}
	}
	absorb(root, true)
	root = root.Without("$ref").With("type", "object").With("properties", append(Object{}, properties...)).Maybe("required", required)
	return Describe(root, func(key string, _ any) bool {
		return slices.Contains([]string{"anyOf", "oneOf", "allOf", "not", "enum", "const"}, key)
	})
}

// either returns a schema that allows what a does, and what b does.
func either(a Object, b any) Object {
	if branches := a.Array("anyOf"); branches != nil && len(a) == 2 {
		return Object{"anyOf", append(slices.Clip(branches), b)}
	}
	return Object{"anyOf", []any{a, b}}
}
