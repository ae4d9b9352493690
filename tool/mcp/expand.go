package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/joho/godotenv"

	"github.com/pawl/pawl/internal/textfile"
)

// workspaceFolder returns the given folder, or else the project that an MCP
// file is in. A file for the whole user is in none, and gets the working directory.
func workspaceFolder(given, file string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	folder, err := filepath.Abs(filepath.Dir(file))
	if base := filepath.Base(folder); base == ".vscode" || base == ".cursor" {
		folder = filepath.Dir(folder)
	}
	if home, _ := os.UserHomeDir(); folder == home {
		return os.Getwd()
	}
	return folder, err
}

var (
	variable = regexp.MustCompile(`\$\{(env:)?([A-Za-z_]\w*|/)(:-([^}]*))?\}`)

	// editorOnly matches what only an editor can fill in. Other text in braces
	// may be meant for a shell, and is left alone.
	editorOnly = regexp.MustCompile(`\$\{(input|command|config|workspaceFolder):[^-}][^}]*\}`)
)

// expand fills in the variables throughout an entry.
func (e *entry) expand() (err error) {
	expand := func(text string) string {
		if found := editorOnly.FindString(text); found != "" && err == nil {
			err = fmt.Errorf("only an editor can fill in %s; put ${env:NAME} in its place, and set that variable", found)
		}
		return variable.ReplaceAllStringFunc(text, func(match string) string {
			parts := variable.FindStringSubmatch(match)
			value, set := os.LookupEnv(parts[2])
			if !set && parts[1] == "" {
				value, set = e.editorVariable(parts[2])
			}
			if !set && parts[3] == "" && err == nil {
				err = fmt.Errorf("set the environment variable %s, which it uses", parts[2])
			}
			return cmp.Or(value, parts[4])
		})
	}
	path := func(text string) string {
		if rest, ok := strings.CutPrefix(text, "~/"); ok {
			text = "${userHome}/" + rest
		}
		return expand(text)
	}
	e.Command, e.Dir, e.EnvFile, e.URL = path(e.Command), path(e.Dir), path(e.EnvFile), expand(e.URL)
	for i, arg := range e.Args {
		e.Args[i] = expand(arg)
	}
	for i, root := range e.Roots {
		e.Roots[i] = e.inFolder(path(root))
	}
	for _, values := range []map[string]string{e.Env, e.Headers} {
		for key, value := range values {
			values[key] = expand(value)
		}
	}
	return err
}

func (e *entry) editorVariable(name string) (string, bool) {
	switch name {
	case "workspaceFolder", "workspaceRoot":
		return e.folder, true
	case "workspaceFolderBasename":
		return filepath.Base(e.folder), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	}
	return "", false
}

// readEnvFile adds the variables of the "envFile" that "env" does not set.
func (e *entry) readEnvFile() error {
	if e.EnvFile == "" {
		return nil
	}
	path := e.inFolder(e.EnvFile)
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf(`its "envFile": %w`, err)
	}
	// Editors keep a $ in a password, which the parser would take for a variable.
	variables, err := godotenv.Unmarshal(strings.NewReplacer("$", "\x00", "\r", "\n").Replace(string(text)) + "\n")
	if err != nil { // its message quotes the file's secrets
		return fmt.Errorf(`its "envFile" %s must have only lines of the form NAME=value, with quotes closed and only letters, digits, _ and . in a name`, path)
	}
	for name, value := range variables {
		variables[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	maps.Copy(variables, e.Env)
	e.Env = variables
	return nil
}
