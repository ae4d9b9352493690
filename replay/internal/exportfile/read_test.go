package exportfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALineIsBoundedInBytesAndElements(t *testing.T) {
	sparse, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	if err != nil {
		t.Fatal(err)
	}
	defer sparse.Close()
	if err := sparse.Truncate(maxLine + 1); err != nil {
		t.Fatal(err)
	}
	for _, err := range Read(sparse) {
		if err == nil || !strings.Contains(err.Error(), "line 1 of the export: the line is over the limit of 256 MiB") {
			t.Errorf("a long line gave %v", err)
		}
	}
	for _, err := range Read(strings.NewReader(`{"records":[` + strings.Repeat("{},", maxElements) + `{}]}`)) {
		if err == nil || !strings.Contains(err.Error(), "the limit of 2000000 elements") {
			t.Errorf("a line of empty records gave %v", err)
		}
	}
}
