// Command bench measures Pawl and its peers side by side, in about two minutes.
//
//	go run .                                 # the tables
//	go run . -json                           # the comparison only, as JSON
//	go run . -chart ../docs/performance.svg  # the tables, and the chart
//
// With PAWL_TEST_POSTGRES set to a URL, the table of stores has PostgreSQL too.
// Nothing else leaves the process but over loopback.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
)

func main() {
	asJSON := flag.Bool("json", false, "print only the comparison, as JSON")
	chartFile := flag.String("chart", "", "write the comparison to this `file` as an SVG chart")
	rounds := flag.Int("rounds", 15, "how many samples each median is taken from")
	fixtures := flag.String("fixtures", "../driver/provider/testdata", "the `folder` of stream fixtures")
	if flag.Parse(); flag.NArg() > 0 || *rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(suite{*rounds, *fixtures}, *asJSON, *chartFile); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s suite, asJSON bool, chartFile string) error {
	if _, err := os.Stat(s.fixtures); err != nil {
		return fmt.Errorf("%w; run this in the bench folder, or give -fixtures", err)
	}
	rows, byProtocol, err := s.compare()
	if err != nil {
		return err
	}
	if chartFile != "" {
		if err := os.WriteFile(chartFile, chart(rows), 0o600); err != nil {
			return err
		}
	}
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(rows)
	}

	fmt.Printf("%s, %s/%s, %d cores; medians of %d samples\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), s.rounds)
	fmt.Print("\n", comparison(rows), "\n", comparison(byProtocol))
	for _, measure := range []func() (table, error){s.growth, s.stores} {
		t, err := measure()
		if err != nil {
			return err
		}
		fmt.Print("\n", t)
	}
	return nil
}
