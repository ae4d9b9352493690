// Catalogue writes the table of models from public sources. It needs Go, npm and
// Node.js, and is run by "go generate ./internal/catalogue".
//
// To bring the table up to date, raise the versions in sources.go, and add to
// rules.go what a new model refuses.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/pawl/pawl/internal/catalogue"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: catalogue FILE")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(path string) error {
	s, err := fetch()
	if err != nil {
		return err
	}
	table := catalogue.Table{Date: time.Now().UTC().Format(time.DateOnly), Sources: credits}
	for _, v := range vendors {
		models, err := s.models(v)
		if err != nil {
			return err
		}
		table.Models = append(table.Models, models...)
	}
	text, err := format(table)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// alias matches the ends of names that the catalogue's lookup takes off by itself.
var alias = regexp.MustCompile(`-(20\d{6}|latest)$`)

// models merges what the sources and the rules say of a vendor's models.
func (s *sources) models(v vendor) (models []catalogue.Model, err error) {
	byName := map[string]catalogue.Model{}
	listed, err := s.listed(v.catwalk)
	if err != nil {
		return nil, err
	}
	for _, l := range listed {
		byName[alias.ReplaceAllString(l.ID, "")] = l.model()
	}
	for _, p := range s.priced[v.genaiPrices] {
		name := alias.ReplaceAllString(p.ID, "")
		m, current := byName[name]
		m.Old = p.Deprecated || !current && v.catwalk != nil
		m.Window = cmp.Or(p.ContextWindow, m.Window)
		if m.Rates, m.Hourly, err = p.rates(time.Now()); err != nil {
			return nil, fmt.Errorf("the prices of %s: %w", p.ID, err)
		}
		byName[name] = m
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		m := byName[name]
		if m.Window == 0 || !v.names.MatchString(name) || notForText.MatchString(name) {
			continue
		}
		m.Name, m.Protocols = name, v.protocols
		if v.genaiPrices == "anthropic" {
			m.Old = !s.currentClaudes[name]
		}
		models = append(models, withRules(m))
	}
	if models == nil {
		return nil, fmt.Errorf("the sources have no models of %s", v.genaiPrices)
	}
	return models, nil
}

// format puts each model on a line, so that a change is easy to review.
func format(table catalogue.Table) ([]byte, error) {
	text, err := json.Marshal(table)
	text = bytes.ReplaceAll(text, []byte(`{"name":`), []byte("\n"+`{"name":`))
	return append(text, '\n'), err
}
