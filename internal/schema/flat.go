package schema

import (
	"reflect"
	"strconv"
	"strings"
)

// maxFlat is the most fields that a flat struct has.
const maxFlat = 16

// A flat decodes the commonest arguments, a struct of scalars, from the scan
// that validates them.
type flat struct {
	pointer reflect.Type
	fields  []int // by the index in the shape's names
}

// flatOf returns nil unless every field of t is a scalar that JSON sets directly.
func flatOf(t reflect.Type, sh *shape) *flat {
	if t.Kind() != reflect.Struct || override(t) != nil || t.NumField() != len(sh.names) || t.NumField() > maxFlat {
		return nil
	}
	f, fields := &flat{pointer: reflect.PointerTo(t)}, fieldsOf(t)
	for _, name := range sh.names {
		field := fields[name]
		if _, quoted := jsonName(field); quoted || len(field.Index) != 1 || !isScalar(field.Type) || override(field.Type) != nil {
			return nil
		}
		f.fields = append(f.fields, field.Index[0])
	}
	return f
}

// decode reports whether text fits the shape and has been stored.
func (f *flat) decode(sh *shape, text string, into any) bool {
	var members [maxFlat]string
	target := reflect.ValueOf(into)
	if target.Type() != f.pointer || !sh.accepts(text, members[:]) {
		return false
	}
	for i, index := range f.fields {
		if members[i] != "" && !setScalar(target.Elem().Field(index), strings.TrimSpace(members[i])) {
			return false
		}
	}
	return true
}

func setScalar(field reflect.Value, text string) bool {
	switch {
	case field.Kind() == reflect.String:
		inside := text[1 : len(text)-1]
		field.SetString(inside)
		return isLiteral(inside)
	case field.Kind() == reflect.Bool:
		field.SetBool(text == "true")
		return true
	case field.CanInt():
		n, err := strconv.ParseInt(text, 10, field.Type().Bits())
		field.SetInt(n)
		return err == nil
	case field.CanUint():
		n, err := strconv.ParseUint(text, 10, field.Type().Bits())
		field.SetUint(n)
		return err == nil
	}
	n, err := strconv.ParseFloat(text, field.Type().Bits())
	field.SetFloat(n)
	return err == nil
}
