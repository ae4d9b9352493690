package snapshot_test

import (
	"reflect"
	"testing"

	"github.com/pawl/pawl/snapshot"
)

func TestApplyTakesAChangeToAnyFieldOfTheSession(t *testing.T) {
	session := snapshot.Session{Version: 1}
	s := snapshot.Snapshot{}.Apply(snapshot.Facts{Session: session})
	var change func(v reflect.Value, path string)
	change = func(v reflect.Value, path string) {
		switch field := v.Addr().Interface().(type) {
		case *snapshot.Metadata:
			*field = snapshot.MetadataOf(map[string]string{"k": "v"})
		case *snapshot.List[snapshot.Call]:
			*field = snapshot.ListOf(snapshot.Call{ID: "c1"})
		case *bool:
			*field = true
		default:
			if v.Kind() == reflect.Struct {
				for f, value := range v.Fields() {
					change(value, path+"."+f.Name)
				}
				return
			}
			if v.CanInt() {
				v.SetInt(7)
			} else {
				v.SetString("x")
			}
		}
		if s = s.Apply(snapshot.Facts{Session: session}); !reflect.DeepEqual(s.Session(), session) {
			t.Fatalf("a change to %s was lost", path)
		}
	}
	change(reflect.ValueOf(&session).Elem(), "Session")
}
