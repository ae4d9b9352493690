package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/snapshot"
)

const (
	maxClientTools      = 64
	maxDescriptionBytes = 16 << 10
)

var validToolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// AddClientTools adds the tools that an input brings to its config, in place of any that an
// earlier input brought. One that the agent has declared itself stays as the agent has it.
func (d *Definition) AddClientTools(config *snapshot.Config, tools []snapshot.Tool) error {
	if len(tools) == 0 {
		return nil
	}
	invalid := func(format string, args ...any) error {
		return effect.Reject{Code: effect.Invalid, Message: fmt.Sprintf(format, args...)}
	}
	if len(tools) > maxClientTools {
		return invalid("the input brings %d tools; the limit is %d", len(tools), maxClientTools)
	}
	all := slices.DeleteFunc(config.Tools.Slice(), func(t snapshot.Tool) bool { return t.Client && !d.HasTool(t.Name) })
	for _, t := range tools {
		shape, err := schema.ParseBounded(cmp.Or(t.Schema, `{"type":"object"}`))
		switch own := d.tools[t.Name]; {
		case own != nil && own.Describe().Client:
		case own != nil:
			return invalid("the agent has a tool named %q of its own; give the client's another name", t.Name)
		case !validToolName.MatchString(t.Name):
			return invalid("%.80q cannot name a tool; use up to 64 letters, digits, _ and -, starting with a letter or _", t.Name)
		case len(t.Description) > maxDescriptionBytes:
			return invalid("the description of the tool %s has more than %d bytes", t.Name, maxDescriptionBytes)
		case err != nil:
			return invalid("the tool %s: %v", t.Name, err)
		case !shape.IsObject():
			return invalid(`the schema of the tool %s needs "type": "object"`, t.Name)
		default:
			all = append(all, snapshot.Tool{Name: t.Name, Description: t.Description, Schema: shape.String(), Class: snapshot.ClassFree, Client: true})
		}
	}
	config.Tools, config.Checks.Calls = snapshot.ListOf(all...), true // the check validates their calls
	return nil
}

// A brought tool is one that came with an input. It has only a description.
type brought struct{ snapshot.Tool }

func (t brought) Describe() snapshot.Tool { return t.Tool }

func (t brought) Validate(input string) error {
	shape, err := schema.Parse(t.Schema)
	if err == nil {
		err = shape.Validate(input)
	}
	if err != nil {
		return fmt.Errorf("invalid arguments: %w", err)
	}
	return nil
}
