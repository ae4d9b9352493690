package main

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

const (
	catwalk      = "charm.land/catwalk@v0.52.86"
	genaiPrices  = "@pydantic/genai-prices@0.1.13"
	anthropicSDK = "github.com/anthropics/anthropic-sdk-go/v2@v2.19.0"
)

var credits = []string{
	genaiPrices + " (Pydantic Services Inc., MIT)",
	catwalk + " (Charmbracelet, Inc., MIT)",
	anthropicSDK + " (Anthropic, Apache-2.0)",
}

// sources is the public data. Where they differ on a window or a price,
// genai-prices counts, because it cites and dates its figures.
type sources struct {
	catwalk        fs.FS
	priced         map[string][]pricedModel // by vendor
	currentClaudes map[string]bool
}

func fetch() (s *sources, err error) {
	s = &sources{}
	if s.catwalk, err = module(catwalk); err != nil {
		return nil, err
	}
	if s.priced, err = fetchPrices(); err != nil {
		return nil, err
	}
	s.currentClaudes, err = fetchCurrentClaudes()
	return s, err
}

// module returns the files of a Go module, which is read and never built. It
// uses the archive, which the go command fetches even if the module needs a newer Go.
func module(version string) (fs.FS, error) {
	download := exec.Command("go", "mod", "download", "-json", version)
	download.Dir, download.Env = os.TempDir(), append(os.Environ(), "GOTOOLCHAIN=local")
	out, runErr := download.Output()
	var result struct{ Zip, Error string }
	if err := json.Unmarshal(out, &result); err != nil || result.Zip == "" {
		return nil, fmt.Errorf("downloading %s: %s: %w", version, result.Error, cmp.Or(runErr, err))
	}
	archive, err := zip.OpenReader(result.Zip)
	if err != nil {
		return nil, err
	}
	return fs.Sub(archive, version)
}

// listed returns the models in catwalk's files of those names.
func (s *sources) listed(names []string) (all []listedModel, err error) {
	for _, name := range names {
		data, err := fs.ReadFile(s.catwalk, "internal/providers/configs/"+name+".json")
		if err != nil {
			return nil, err
		}
		var file struct{ Models []listedModel }
		if err := json.Unmarshal(data, &file); err != nil {
			return nil, fmt.Errorf("catwalk's %s: %w", name, err)
		}
		all = append(all, file.Models...)
	}
	return all, nil
}

// fetchPrices has Node.js print the package's data, which is JavaScript.
func fetchPrices() (priced map[string][]pricedModel, err error) {
	dir, err := os.MkdirTemp("", "catalogue")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("npm", "install", "--ignore-scripts", "--prefix", dir, genaiPrices).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("installing %s: %w\n%s", genaiPrices, err, out)
	}
	const script = `JSON.stringify(Object.fromEntries(process.argv.slice(1).map(
		id => [id, require("@pydantic/genai-prices").findProvider({providerId: id}).models])))`
	node := exec.Command("node", "--print", script)
	for _, v := range vendors {
		node.Args = append(node.Args, v.genaiPrices)
	}
	node.Dir, node.Stderr = dir, os.Stderr
	out, err := node.Output()
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", genaiPrices, err)
	}
	return priced, json.Unmarshal(out, &priced)
}

// modelConstant matches a model's name in Anthropic's SDK, and the comment above it.
var modelConstant = regexp.MustCompile(`(?m)((?:^\t//.*\n)*)\tModel\w+ +Model = "(.+)"`)

func fetchCurrentClaudes() (map[string]bool, error) {
	sdk, err := module(anthropicSDK)
	if err != nil {
		return nil, err
	}
	source, err := fs.ReadFile(sdk, "message.go")
	if err != nil {
		return nil, err
	}
	current := map[string]bool{}
	for _, m := range modelConstant.FindAllStringSubmatch(string(source), -1) {
		current[m[2]] = !strings.Contains(m[1], "Deprecated:")
	}
	if len(current) == 0 {
		return nil, errors.New("found no models in " + anthropicSDK)
	}
	return current, nil
}
