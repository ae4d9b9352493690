package snapshot_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

// fill draws every field, so that one added to a turn or a block cannot be missed.
func fill(t *rapid.T, v reflect.Value, depth int) {
	if depth > 0 && rapid.IntRange(0, 3).Draw(t, "zero") == 0 {
		return
	}
	switch into := v.Addr().Interface().(type) {
	case *snapshot.Metadata:
		*into = snapshot.MetadataOf(rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, "metadata"))
	case *snapshot.List[snapshot.Block]:
		for range rapid.IntRange(0, max(3-depth, 0)).Draw(t, "blocks") {
			var block snapshot.Block
			fill(t, reflect.ValueOf(&block).Elem(), depth)
			*into = into.Append(block)
		}
	default:
		switch v.Kind() {
		case reflect.String:
			v.SetString(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		case reflect.Struct:
			for i := range v.NumField() {
				fill(t, v.Field(i), depth+1)
			}
		default:
			v.SetInt(int64(rapid.Int().Draw(t, "number")))
		}
	}
}

func TestATurnHashesItsCanonicalForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var turn snapshot.Turn
		fill(t, reflect.ValueOf(&turn).Elem(), 0)
		got := turn.Hash()
		if turn.ID = ""; got != codec.Hash("turn", &turn) {
			t.Fatalf("%+v has the wrong hash", turn)
		}
	})
}
