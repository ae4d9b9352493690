package workspace_test

import (
	"fmt"
	"log"
	"time"

	"github.com/pawl/pawl/tool/workspace"
)

func ExampleOpen() {
	ws, err := workspace.Open(".")
	if err != nil {
		log.Fatal(err)
	}
	defer ws.Close()
	tools := append(ws.Tools(), ws.Shell(5*time.Minute))

	for _, t := range tools {
		spec := t.Describe()
		fmt.Println(spec.Name, spec.Class, spec.Idempotent)
	}
	// Output:
	// read_file free true
	// list_files free true
	// search_files free true
	// write_file edit true
	// edit_file edit false
	// shell act false
}
