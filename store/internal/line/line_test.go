package line

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/pawl/pawl/store"
)

// FuzzParse gives its input a true checksum, so that the fields are reached.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"format":1,"seq":3,"skips":1,"ref":"a/b","id":"\"","consumes":["m"],"body":{},"records":[{"key":"k","listed":true,"value":[1]},{"key":"l"}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = appendTrailer(bytes.Clone(text), Checksum(text))
		l, err := Parse(text)
		if err != nil {
			return
		}
		for i, r := range l.Records {
			if !bytes.HasPrefix(text[l.Offsets[i]:], r.Value) {
				t.Fatalf("the value %q is not at its offset", r.Value)
			}
		}
	})
}

func FuzzValuesSurvive(f *testing.F) {
	for _, seed := range []string{`null`, `"\\"`, `{"a":["}",-1e3]}`, `1,2`, `"`, "[\n]", ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		var compact bytes.Buffer
		valid := json.Compact(&compact, value) == nil && bytes.Equal(compact.Bytes(), value)
		text, err := (&Line{Seq: 1, Body: value, Records: []store.Record{{Key: "k", Value: value}}}).Encode()
		if err != nil {
			if valid {
				t.Fatal(err)
			}
			return
		}
		text = text[:len(text)-1]
		l, err := Parse(text)
		if err != nil || !bytes.Equal(l.Body, value) || !bytes.Equal(l.Records[0].Value, value) {
			t.Fatalf("%s was read as %+v, %v", text, l, err)
		}
		if IsPrefix(text) || !IsPrefix(text[:len(text)-1]) || valid && !json.Valid(text) && len(value) < 9000 {
			t.Fatalf("%s is not one whole line of JSON", text)
		}
	})
}
