package mcp

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/snapshot"
)

const maxFormBytes = 64 << 10

// A form is what a server asks of a person: a message, and a flat object to
// fill in. It is put to them as text, and filled in from their text.
type form struct {
	Mode    string          `json:"mode,omitzero"`
	Message string          `json:"message"`
	Schema  json.RawMessage `json:"requestedSchema,omitzero"`
}

// A response is what the server gets for a form.
type response struct {
	Action  string                     `json:"action"`
	Content map[string]json.RawMessage `json:"content,omitzero"`
}

func (r response) forSDK() *sdk.ElicitResult {
	result := &sdk.ElicitResult{Action: r.Action, Content: map[string]any{}}
	for name, value := range r.Content {
		result.Content[name] = value
	}
	return result
}

func readForm(params json.RawMessage) (f form, err error) {
	if len(params) > maxFormBytes {
		return f, fmt.Errorf("the question is larger than the limit of %d KiB", maxFormBytes>>10)
	}
	if err = json.Unmarshal(params, &f); err == nil {
		_, _, err = f.fields()
	}
	if err != nil {
		return f, fmt.Errorf("the question cannot be decoded: %w", err)
	}
	if cmp.Or(f.Mode, "form") != "form" {
		return f, fmt.Errorf("a question of mode %q is not supported", f.Mode)
	}
	return f, nil
}

func (f form) digest() string {
	text, _ := json.Marshal(f) // it was decoded from JSON
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func (f form) fields() (fields map[string]field, required []string, err error) {
	var object struct {
		Properties map[string]field
		Required   []string
	}
	if len(f.Schema) > 0 {
		err = json.Unmarshal(f.Schema, &object)
	}
	return object.Properties, object.Required, err
}

// soleField returns the field that a plain answer fills in, if there is one.
func soleField(fields map[string]field, required []string) (string, bool) {
	if len(fields) == 1 {
		required = slices.Collect(maps.Keys(fields))
	}
	if len(required) != 1 {
		return "", false
	}
	return required[0], true
}

func (f form) prompt(server string) string {
	fields, required, _ := f.fields() // readForm has checked them
	text := []string{fmt.Sprintf("The MCP server %q asks: %s", server, strings.TrimSpace(f.Message))}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text = append(text, "- "+name+fields[name].describe(slices.Contains(required, name)))
	}
	switch name, sole := soleField(fields, required); {
	case len(fields) == 0:
		text = append(text, "Answer yes or no.")
	case len(fields) == 1:
	case sole:
		text = append(text, fmt.Sprintf("Answer with the value of %s, or with a JSON object of these fields.", name))
	default:
		text = append(text, "Answer with a JSON object of these fields.")
	}
	return strings.Join(text, "\n")
}

// respond turns the end of a hold into a response. Its error is for the person.
func (f form) respond(hold snapshot.Hold) (response, error) {
	switch hold.State {
	case snapshot.HoldAnswered:
	case snapshot.HoldDenied:
		return response{Action: "decline"}, nil
	default:
		return response{Action: "cancel"}, nil
	}
	fields, required, _ := f.fields() // readForm has checked them
	text := strings.TrimSpace(hold.Text)
	var content map[string]json.RawMessage
	isObject := json.Unmarshal([]byte(text), &content) == nil && content != nil
	switch name, sole := soleField(fields, required); {
	case isObject:
	case len(fields) == 0:
		yes, ok := yesOrNo[strings.ToLower(text)]
		if !ok {
			return response{}, errors.New("it must be yes or no")
		} else if !yes {
			return response{Action: "decline"}, nil
		}
		content = map[string]json.RawMessage{}
	case !sole || len(fields) > 1 && strings.HasPrefix(text, "{"):
		return response{}, errors.New(`it must be a JSON object, such as {"field": "value"}`)
	case text == "" && fields[name].Default != nil:
		content = map[string]json.RawMessage{}
	default:
		value, _ := json.Marshal(fields[name].read(text)) // it is plain data
		content = map[string]json.RawMessage{name: value}
	}
	return response{Action: "accept", Content: content}, f.complete(content)
}

// complete adds the defaults to an answer, and checks it.
func (f form) complete(content map[string]json.RawMessage) error {
	fields, _, _ := f.fields() // readForm has checked them
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if _, ok := fields[name]; !ok {
			return fmt.Errorf("there is no field %q", name)
		}
	}
	for name, field := range fields {
		if content[name] == nil && field.Default != nil && string(field.Default) != "null" {
			content[name] = field.Default
		}
	}
	checked, err := schema.Parse(string(f.Schema))
	if err != nil {
		return nil //nolint:nilerr // the server will check it
	}
	text, _ := json.Marshal(content) // it was decoded from JSON
	return checked.Validate(string(text))
}

var yesOrNo = map[string]bool{"yes": true, "y": true, "true": true, "ok": true, "no": false, "n": false, "false": false}

// A field is the schema of one value in a form.
type field struct {
	Type               any
	Title, Description string
	Default            json.RawMessage

	Enum, EnumNames []any
	Const           any
	OneOf, AnyOf    []field
	Items           *field
}

// choices returns the values that a field allows, each with its title if it has one.
func (f field) choices() (choices []field) {
	if f.Items != nil {
		return f.Items.choices()
	}
	for i, value := range f.Enum {
		choices = append(choices, field{Const: value})
		if i < len(f.EnumNames) {
			choices[i].Title = fmt.Sprint(f.EnumNames[i])
		}
	}
	return slices.DeleteFunc(slices.Concat(choices, f.OneOf, f.AnyOf), func(choice field) bool { return choice.Const == nil })
}

func (f field) describe(required bool) string {
	kind, _ := f.Type.(string)
	notes := []string{cmp.Or(map[string]string{"boolean": "true or false", "integer": "whole number", "number": "number", "array": "list"}[kind], "text")}
	var choices []string
	for _, choice := range f.choices() {
		choices = append(choices, strings.TrimSuffix(fmt.Sprintf("%v = %s", choice.Const, choice.Title), " = "))
	}
	if len(choices) > 0 && kind == "array" {
		notes[0] = "any of " + strings.Join(choices, ", ")
	} else if len(choices) > 0 {
		notes[0] = "one of " + strings.Join(choices, ", ")
	}
	if f.Default != nil {
		notes = append(notes, "default "+string(f.Default))
	} else if required {
		notes = append(notes, "required")
	}
	return strings.TrimSuffix(fmt.Sprintf(" (%s): %s", strings.Join(notes, "; "), cmp.Or(f.Description, f.Title)), ": ")
}

// read returns the value that a person means by a text. A text that does not
// fit the field is returned as it is, for the check to refuse.
func (f field) read(text string) any {
	if yes, ok := yesOrNo[strings.ToLower(text)]; ok && f.Type == "boolean" {
		return yes
	}
	if (f.Type == "number" || f.Type == "integer" || f.Type == "array" && strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	if f.Type == "array" {
		items := []any{}
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			items = append(items, cmp.Or(f.Items, &field{}).read(strings.TrimSpace(item)))
		}
		return items
	}
	var meant any = text
	for _, choice := range f.choices() {
		if value := fmt.Sprint(choice.Const); value == text {
			return choice.Const
		} else if strings.EqualFold(value, text) || text != "" && strings.EqualFold(choice.Title, text) {
			meant = choice.Const
		}
	}
	return meant
}
