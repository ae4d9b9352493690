package main

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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

func TestARowWithoutItsServerIsLeftOutAndNamed(t *testing.T) {
	var notes strings.Builder
	rows, _, err := suite{rounds: 1, only: []string{"durable_64", "turn"}, notes: &notes}.compare()
	if err != nil || len(rows) != 1 || rows[0].Name != "turn" {
		t.Errorf("got %+v, %v", rows, err)
	}
	if diff := cmp.Diff("bench: durable_64 is left out, because PAWL_TEST_POSTGRES is not set\n", notes.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnknownRowIsRefused(t *testing.T) {
	_, _, err := suite{rounds: 1, only: []string{"turn", "trun"}}.compare()
	want := `there is no row "trun"; choose from round, round_durable, durable, durable_64, delta, turn, history, fanout, parked, chunk, request`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestASlowContenderHasFewerSamples(t *testing.T) {
	asked := map[int]int{}
	limited := func(limit int) trial.Contender {
		return trial.Contender{Limit: limit, Sample: func() (trial.Sample, error) {
			asked[limit]++
			return trial.Sample{}, nil
		}}
	}
	if _, err := trial.Compare(5, limited(0), limited(2), limited(9)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[int]int{0: 5, 2: 2, 9: 5}, asked); diff != "" {
		t.Error(diff)
	}
}

func TestTheOtherModuleReportsEachProtocol(t *testing.T) {
	var notes strings.Builder
	rows, byProtocol, err := suite{rounds: 1, only: []string{"round_durable"}, notes: &notes}.compare()
	if err != nil || len(rows) != 1 || len(byProtocol) != 2 {
		t.Fatalf("got %+v and %+v, %v\n%s", rows, byProtocol, err, &notes)
	}
	for _, r := range byProtocol {
		if r.Pawl <= 0 || r.Peers["fantasy"] <= 0 || r.ratio() < rows[0].ratio() {
			t.Errorf("got %+v, where the worst is %+v", r, rows[0])
		}
	}
}
