package codec

import (
	"fmt"
	"reflect"
)

// A union is a sealed interface and the structs that implement it.
type union struct {
	types map[string]reflect.Type
	names map[reflect.Type]string
}

// unions is written only while packages initialise.
var unions = map[reflect.Type]*union{}

// Union makes values of the interface I encodable: each is an object whose
// "type" is its name in members. It must be called during initialisation. The
// function that it returns gives a value's name, or "" if it is no member.
func Union[I any](members map[string]I) func(I) string {
	u := &union{map[string]reflect.Type{}, map[reflect.Type]string{}}
	for name, member := range members {
		u.types[name], u.names[reflect.TypeOf(member)] = reflect.TypeOf(member), name
	}
	unions[reflect.TypeFor[I]()] = u
	return func(v I) string { return u.names[reflect.TypeOf(v)] }
}

func (e *encoder) member(b []byte, u *union, v reflect.Value) []byte {
	member := reflect.Indirect(v.Elem())
	if !member.IsValid() || u.names[member.Type()] == "" {
		e.err = fmt.Errorf("cannot encode %T as a %s", v.Interface(), v.Type())
		return b
	}
	b = AppendString(append(b, `{"type":`...), u.names[member.Type()])
	return e.fields(append(b, ','), planOf(member.Type()), member)
}

func (d *decoder) member(u *union, v reflect.Value) {
	ahead, name := d.scanner, ""
	for more := ahead.open('{', '}'); more; more = ahead.next('}') {
		if string(ahead.key()) == "type" {
			name = string(ahead.text())
			break
		}
		ahead.skip()
	}
	d.stop(ahead.err)
	if u.types[name] == nil {
		d.stop(fmt.Errorf("unknown %s type %q", v.Type(), name))
		return
	}
	member := reflect.New(u.types[name]).Elem()
	d.object(planOf(member.Type()), member)
	v.Set(member)
}
