package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"

	"github.com/pawl/pawl/bench/internal/trial"
)

// overHTTP has the module in the folder rounds take the samples, with these flags.
func (s suite) overHTTP(flags ...string) measurement {
	return func(blank row) (rows []row, err error) {
		cmd := exec.Command("go", append([]string{"-C", "rounds", "run", ".", "-rounds", strconv.Itoa(s.rounds)}, flags...)...)
		cmd.Stderr = s.notes
		output, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmd, err)
		}
		var medians map[string][2]trial.Sample
		if err := json.Unmarshal(output, &medians); err != nil {
			return nil, fmt.Errorf("%s: %w", cmd, err)
		}
		for _, protocol := range slices.Sorted(maps.Keys(medians)) {
			pair := medians[protocol]
			r := blank.with([]string{"pawl", "fantasy"}, pair[:])
			r.about += ", " + protocol
			rows = append(rows, r)
		}
		return rows, nil
	}
}
