package schema

import (
	"encoding/json"
	"testing"
)

// takesWhatDecodes checks that a type's lenient schema takes those of the texts that encoding/json does.
func takesWhatDecodes[T any](t *testing.T, texts ...string) {
	t.Helper()
	s, err := Parse(Lenient[T]())
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		var value T
		if got, want := s.Validate(text), json.Unmarshal([]byte(text), &value); (got == nil) != (want == nil) {
			t.Errorf("%s as a %T: the schema says %v, and encoding/json %v", text, value, got, want)
		}
	}
}

type octet uint8

func (*octet) UnmarshalText([]byte) error { return nil }

func TestLenientAgreesWithEncodingJSON(t *testing.T) {
	type trade struct {
		Kind string `json:"e"`
		Time int64  `json:"E"`
		Size int    `json:"size"`
	}
	takesWhatDecodes[trade](t, `{"e":"trade","E":1672515782136}`, `{"SIZE":1,"other":[]}`, `{"size":null}`, `{"SIZE":"1"}`, `[]`)

	type Base struct {
		*Base
		Ref  string `json:"ID"`
		Paid bool   `json:"paid"`
	}
	type event struct {
		Base
		Number int `json:"id"`
	}
	takesWhatDecodes[event](t, `{"ID":"evt_1","id":7}`, `{"Base":1}`, `{"paid":true}`, `{"paid":"yes"}`)
	takesWhatDecodes[struct {
		Base `json:"base"`
	}](t, `{"paid":"yes"}`, `{"base":{"paid":"yes"}}`)
	takesWhatDecodes[struct{ octets }](t, `{"octets":1}`)
	takesWhatDecodes[struct {
		Price int `json:"€"`
	}](t, `{"€":"5"}`)
	takesWhatDecodes[[2]float64](t, `[1.5,2,"north"]`, `[1]`, `["north"]`, `{}`)
	takesWhatDecodes[octets](t, `"AQI="`, `["a"]`)
}

type octets []octet

// These refer to one another, as the types of a large API do.
type (
	links struct {
		A, B, C *account
		D, E, F *invoice
		G, H, I *payment
		J, K, L *refund
		M, N, O *dispute
	}
	account struct{ Links links }
	invoice struct{ A, B, C, D, E, F, G, H *payment }
	payment struct{ A, B, C, D, E, F, G, H *refund }
	refund  struct{ A, B, C, D, E, F, G, H *dispute }
	dispute struct{ A, B, C, D, E, F, G, H []map[string]*account }
)

func TestLenientStaysSmall(t *testing.T) {
	if size := len(Lenient[links]()); size > 16<<10 {
		t.Fatalf("the schema has %d bytes, and is stored with every step", size)
	}
	takesWhatDecodes[links](t, `{"d":{"a":{"b":{"c":{"d":[{"k":{}}]}}}}}`, `{"d":{"a":1}}`)
}
