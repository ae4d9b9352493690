package main

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/pawl/pawl/bench/internal/trial"
)

func TestARowIsReportedAgainstTheBestOfEachPeer(t *testing.T) {
	costing := func(name string, values ...float64) trial.Contender {
		return trial.Contender{Name: name, Sample: func() (trial.Sample, error) {
			value := values[0]
			values = values[1:]
			return trial.Sample{Value: value}, nil
		}}
	}
	r, err := suite{rounds: 3}.measure(row{Name: "turn", Unit: "ns", target: 2.5},
		costing("pawl", 9000, 1000, 1), costing("a", 2490, 2490, 2490), costing("b", 4000, 4000, 4000), costing("a", 5000, 5000, 5000))
	if err != nil {
		t.Fatal(err)
	}

	data, err := json.Marshal([]row{r})
	if want := `[{"name":"turn","unit":"ns","pawl":1000,"best_peer":2490,"peers":{"a":2490,"b":4000}}]`; err != nil || string(data) != want {
		t.Errorf("got %s, %v", data, err)
	}
	if text := comparison([]row{r}).String(); !strings.Contains(text, "| a 2.49 µs, b 4 µs | 2.4× ") || !strings.Contains(text, "missed") {
		t.Errorf("got\n%s", text)
	}
	var svg struct {
		Text []string `xml:"text"`
	}
	if err := xml.Unmarshal(chart([]row{r}), &svg); err != nil || !strings.HasSuffix(strings.Join(svg.Text, "|"), "turn|2.4×|Pawl 1 µs|a 2.49 µs") {
		t.Errorf("got %q, %v", svg.Text, err)
	}
}
