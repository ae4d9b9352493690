package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// keywordStart finds where each keyword of a tag begins, so a value may hold commas.
var keywordStart = regexp.MustCompile(`(?:^|[,;\s]+)(\w+)=`)

// applyTag adds the keywords of a field's pawl tag to its schema, as in
// `pawl:"minimum=1,maximum=50,default=20"`.
//
// The tag has a name of its own because structs carry tags such as default and
// enum for other libraries, and those must not change a tool's schema.
func applyTag(field reflect.StructField, property *jsonschema.Schema) error {
	tag := field.Tag.Get("pawl")
	if tag == "" {
		return nil
	}
	starts, values := keywordStart.FindAllStringSubmatch(tag, -1), keywordStart.Split(tag, -1)
	if values[0] != "" {
		return fmt.Errorf("%q is not of the form keyword=value", values[0])
	}
	seen := map[string]bool{}
	for i, start := range starts {
		keyword, value := start[1], values[i+1]
		if seen[keyword] {
			return fmt.Errorf("it has %s twice", keyword)
		}
		seen[keyword] = true
		if err := applyKeyword(keyword, value, field.Type, property); err != nil {
			return fmt.Errorf("%s=%s: %w", keyword, value, err)
		}
	}
	return checkStated(field, property)
}

func applyKeyword(keyword, value string, t reflect.Type, s *jsonschema.Schema) error {
	switch keyword {
	case "default":
		s.Default = json.RawMessage(literal(value, s))
		return nil
	case "minItems":
		return setCount(&s.MinItems, value, s, kindArray)
	case "maxItems":
		return setCount(&s.MaxItems, value, s, kindArray)
	}
	for s.Items != nil { // the other keywords of a list are about its items
		t, s = indirect(t).Elem(), s.Items
	}
	switch keyword {
	case "enum":
		return setEnum(value, t, s)
	case "minimum":
		return setBound(&s.Minimum, value, t, s)
	case "maximum":
		return setBound(&s.Maximum, value, t, s)
	case "exclusiveMinimum":
		return setBound(&s.ExclusiveMinimum, value, t, s)
	case "exclusiveMaximum":
		return setBound(&s.ExclusiveMaximum, value, t, s)
	case "minLength":
		return setCount(&s.MinLength, value, s, kindString)
	case "maxLength":
		return setCount(&s.MaxLength, value, s, kindString)
	case "pattern":
		s.Pattern = value
	case "format":
		s.Format = value
	default:
		return errors.New("the keywords are enum, default, minimum, maximum, exclusiveMinimum, exclusiveMaximum, " +
			"minLength, maxLength, pattern, format, minItems and maxItems")
	}
	return needs(s, kindString)
}

// literal returns the JSON of a tag's value, which for a string has no quotes.
func literal(value string, s *jsonschema.Schema) string {
	if kindsOf(s)&^kindNull == kindString {
		return encode(value)
	}
	return value
}

func needs(s *jsonschema.Schema, k kinds) error {
	if kindsOf(s)&k == 0 {
		return fmt.Errorf("the field is %v, not %v", kindsOf(s)&^kindNull, k)
	}
	return nil
}

func setCount(count **int, value string, s *jsonschema.Schema, k kinds) error {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return errors.New("it is not a count")
	}
	*count = &n
	return needs(s, k)
}

func setBound(bound **float64, value string, t reflect.Type, s *jsonschema.Schema) error {
	if err := needs(s, kindInteger|kindNumber); err != nil {
		return err
	}
	constant, err := constantOf(value, t, s)
	n, ok := constant.(float64)
	if err == nil && !ok {
		err = errors.New("it is not a number")
	}
	*bound = &n
	return err
}

func setEnum(value string, t reflect.Type, s *jsonschema.Schema) error {
	if !strings.Contains(value, "|") && strings.Contains(value, ",") {
		return errors.New("put | between the choices")
	}
	for choice := range strings.SplitSeq(value, "|") {
		constant, err := constantOf(strings.TrimSpace(choice), t, s)
		if err != nil {
			return err
		}
		s.Enum = append(s.Enum, constant)
	}
	if t.Kind() == reflect.Pointer {
		s.Enum = append(s.Enum, nil)
	}
	return nil
}

// constantOf reads a choice or a bound, which the library holds as a float64
// if it is a number.
func constantOf(value string, t reflect.Type, s *jsonschema.Schema) (constant any, err error) {
	text := []byte(literal(value, s))
	if json.Unmarshal(text, &constant) != nil {
		return nil, fmt.Errorf("%q is not %v", value, kindsOf(s)&^kindNull)
	}
	if n, ok := constant.(float64); ok && math.Abs(n) >= 1<<53 && kindsOf(s)&kindNumber == 0 {
		return nil, fmt.Errorf("%s is too large to be compared exactly", value)
	}
	if kindsOf(s)&kindString != 0 && isScalar(indirect(t)) {
		return constant, nil // a string, or a number that the json tag puts in one
	}
	return constant, store(string(text), reflect.New(t).Interface())
}

// checkStated refuses keywords that contradict each other.
func checkStated(field reflect.StructField, property *jsonschema.Schema) error {
	for s := property; s != nil; s = s.Items {
		if crossed(s.Minimum, s.Maximum) || crossed(s.MinLength, s.MaxLength) || crossed(s.MinItems, s.MaxItems) {
			return errors.New("its lower bound is above its upper bound")
		}
	}
	if property.Default != nil && !json.Valid(property.Default) {
		return fmt.Errorf("the default %s is not %v in JSON", property.Default, kindsOf(property)&^kindNull)
	}
	s, err := Parse(encode(property))
	if err != nil || property.Default == nil {
		return err
	}
	t := field.Type
	if _, quoted := jsonName(field); quoted && isScalar(indirect(t)) {
		t = reflect.TypeFor[string]()
	}
	if err := s.Decode(string(property.Default), reflect.New(t).Interface()); err != nil {
		return fmt.Errorf("the default does not fit: %w", err)
	}
	return nil
}

func crossed[T int | float64](low, high *T) bool { return low != nil && high != nil && *low > *high }
