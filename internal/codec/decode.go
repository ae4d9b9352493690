package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
)

// Unmarshal decodes JSON into what v points to. It ignores unknown fields.
func Unmarshal(data []byte, v any) error { return Decode(data, v, nil) }

// Decode is Unmarshal for what [Append] wrote with blobs kept apart: load must
// fill what into points to with the blob of that hash.
func Decode(data []byte, v any, load func(hash string, into any) error) error {
	d := decoder{scanner: scanner{data: data}, load: load}
	target := reflect.ValueOf(v).Elem()
	d.value(planOf(target.Type()), target)
	if d.peek(); d.at < len(d.data) {
		d.fail("the end")
	}
	return d.err
}

type decoder struct {
	scanner
	load func(hash string, into any) error
}

func (d *decoder) value(p *plan, v reflect.Value) {
	switch {
	case d.word("null"):
	case p.wrapped:
		d.value(p.elem, unwrap(v))
	case p.json || p.text:
		d.own(v)
	case p.union != nil:
		d.member(p.union, v)
	case p.kind == reflect.String:
		v.SetString(string(d.text()))
	case p.kind == reflect.Int || p.kind == reflect.Int64:
		n, err := strconv.ParseInt(string(d.number()), 10, 64)
		if err != nil {
			d.fail("a whole number")
		}
		v.SetInt(n)
	case p.kind == reflect.Bool:
		v.SetBool(d.word("true"))
		if !v.Bool() && !d.word("false") {
			d.fail("true or false")
		}
	case p.kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(p.elem, v.Elem())
	case p.kind == reflect.Slice:
		v.SetZero()
		for more := d.open('[', ']'); more; more = d.next(']') {
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			d.value(p.elem, v.Index(v.Len()-1))
		}
	case p.kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for more := d.open('{', '}'); more; more = d.next('}') {
			key, value := reflect.ValueOf(string(d.key())), reflect.New(v.Type().Elem()).Elem()
			d.value(p.elem, value)
			v.SetMapIndex(key, value)
		}
	case p.kind == reflect.Struct:
		d.object(p, v)
	default:
		d.stop(fmt.Errorf("codec: cannot decode %s", v.Type()))
	}
}

func (d *decoder) object(p *plan, v reflect.Value) {
	for more := d.open('{', '}'); more; more = d.next('}') {
		f := p.field(d.key())
		switch {
		case f == nil:
			d.skip()
		case f.blob && d.load != nil && bytes.HasPrefix(d.data[d.at:], []byte(blobPrefix)):
			d.at += len(blobPrefix)
			hash := string(d.text())
			if d.expect('}'); d.err == nil {
				d.stop(d.load(hash, v.Field(f.index).Addr().Interface()))
			}
		default:
			d.value(f.plan, v.Field(f.index))
		}
	}
}

func (p *plan) field(name []byte) *field {
	for i := range p.fields {
		if p.fields[i].name == string(name) {
			return &p.fields[i]
		}
	}
	return nil
}

// own decodes a value that has methods for it.
func (d *decoder) own(v reflect.Value) {
	switch u := v.Addr().Interface().(type) {
	case json.Unmarshaler:
		if raw := d.skip(); d.err == nil {
			d.stop(u.UnmarshalJSON(raw))
		}
	case encoding.TextUnmarshaler:
		if text := d.text(); d.err == nil {
			d.stop(u.UnmarshalText(text))
		}
	default:
		d.stop(fmt.Errorf("codec: cannot decode %s", v.Type()))
	}
}
