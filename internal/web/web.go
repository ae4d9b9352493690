// Package web holds the scripts and style sheets that Pawl's pages share, and
// writes pages that need nothing else.
//
// The scripts are plain ES modules, so a server can give them to a browser as
// they are. To be written into a page, a module must import only in the form
// `import { a, b } from "./other.js";` and export only by putting `export`
// before a function, class or const.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"regexp"
	"strings"
)

//go:embed assets
var assets embed.FS

// Files has the modules and style sheets, under names such as "dom.js".
var Files, _ = fs.Sub(assets, "assets")

// A Page is one HTML file that loads nothing from elsewhere.
type Page struct {
	Title  string
	Module string   // of [Files]; the page calls its export showPage(root, data)
	Styles []string // of [Files], in order
	Data   any      // is given to the module as JSON
}

const head = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>%s</style>
</head>
<body>
<noscript>This page needs JavaScript. It loads nothing from elsewhere.</noscript>
<main class="page"></main>
<script type="application/json">`

const start = `modules[%q].showPage(document.querySelector("main"), JSON.parse(document.querySelector("script").textContent));`

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	var style string
	for _, name := range p.Styles {
		sheet, err := read(name)
		if err != nil {
			return err
		}
		style += sheet
	}
	script, err := link(p.Module, map[string]bool{})
	if err != nil {
		return err
	}
	script = "const modules = {};\n" + script + fmt.Sprintf(start, p.Module)

	title := html.EscapeString(strings.ToValidUTF8(p.Title, "\uFFFD"))
	if _, err := fmt.Fprintf(w, head, hash(style), hash(script), title, style); err != nil {
		return err
	}
	// The encoder escapes "<", so no text can end the element that holds it.
	if err := json.NewEncoder(w).Encode(p.Data); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "</script>\n<script type=\"module\">%s</script>\n</body>\n</html>\n", script)
	return err
}

var (
	imports = regexp.MustCompile(`(?m)^import (\{[^}]*\}) from "\./([^"]+)";`)
	exports = regexp.MustCompile(`(?m)^export ((?:async function|function|class|const) (\w+))`)
)

// link returns a module as a function with a scope of its own, after those of
// its imports that are not linked yet.
func link(name string, linked map[string]bool) (string, error) {
	if linked[name] {
		return "", nil
	}
	linked[name] = true
	source, err := read(name)
	if err != nil {
		return "", err
	}
	var before, names string
	for _, match := range imports.FindAllStringSubmatch(source, -1) {
		script, err := link(match[2], linked)
		if err != nil {
			return "", err
		}
		before += script
	}
	for _, match := range exports.FindAllStringSubmatch(source, -1) {
		names += match[2] + ", "
	}
	source = exports.ReplaceAllString(imports.ReplaceAllString(source, `const $1 = modules["$2"];`), "$1")
	return fmt.Sprintf("%smodules[%q] = (() => {\n%sreturn { %s};\n})();\n", before, name, source, names), nil
}

// read returns a file with LF line ends, which is how a browser hashes it, whatever a checkout has.
func read(name string) (string, error) {
	data, err := fs.ReadFile(Files, name)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
