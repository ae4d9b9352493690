// Command bench measures Pawl and its peers side by side, in about six minutes.
//
//	go run .                                 # the tables
//	go run . -json                           # the comparison only, as JSON
//	go run . -only fanout,turn               # only those rows of it
//	go run . -chart ../docs/performance.svg  # the tables, and the chart
//
// The rows on PostgreSQL need its URL in PAWL_TEST_POSTGRES, and include Temporal
// if its address is in PAWL_TEST_TEMPORAL. This starts both:
//
//	PAWL_SERVICES="postgres temporal" ../scripts/with-services go run .
//
// Nothing else leaves the process but over loopback.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
)

func main() {
	asJSON := flag.Bool("json", false, "print only the comparison, as JSON")
	chartFile := flag.String("chart", "", "write the comparison to this `file` as an SVG chart")
	s := suite{postgres: os.Getenv("PAWL_TEST_POSTGRES"), temporal: os.Getenv("PAWL_TEST_TEMPORAL"), notes: os.Stderr}
	flag.Func("only", "measure only the rows with these `names`, separated by commas", func(names string) error {
		s.only = append(s.only, strings.Split(names, ",")...)
		return nil
	})
	flag.IntVar(&s.rounds, "rounds", 15, "how many samples each median is taken from, at most")
	flag.StringVar(&s.fixtures, "fixtures", "../driver/provider/testdata", "the `folder` of stream fixtures")
	if flag.Parse(); flag.NArg() > 0 || s.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(s, *asJSON, *chartFile); err != nil {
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

	fmt.Printf("%s, %s/%s, %d cores; medians of up to %d samples\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), s.rounds)
	fmt.Print("\n", comparison(rows))
	if len(byProtocol) > 0 {
		fmt.Print("\n", comparison(byProtocol))
	}
	if len(s.only) > 0 {
		return nil
	}
	for _, measure := range []func() (table, error){s.growth, s.stores} {
		t, err := measure()
		if err != nil {
			return err
		}
		fmt.Print("\n", t)
	}
	return nil
}
