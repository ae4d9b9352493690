// Package redact replaces the content of signals and facts with stand-ins that
// Step cannot tell from it.
//
// Every string is content unless a rule here says otherwise, so a field that
// is added to a signal is hidden without anyone having to think of it. The one
// exception is a named string type, which must be an enumeration.
package redact

import (
	"crypto/rand"
	"reflect"
	"regexp"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

// A Redactor makes stand-ins under a random secret, which dies with it.
type Redactor struct {
	secret [32]byte
	short  map[styled]string
	taken  map[styled]bool

	tools map[string]bool // names that a host has declared

	// Turns and checkpoints by their original ids. Those ids are hashes of
	// content, against which a guess could be tried, so they go too.
	turns       map[string]snapshot.Turn
	checkpoints map[string]snapshot.Checkpoint
}

// New returns a redactor with a new secret.
func New() *Redactor {
	r := &Redactor{
		short: map[styled]string{}, taken: map[styled]bool{}, tools: map[string]bool{},
		turns: map[string]snapshot.Turn{}, checkpoints: map[string]snapshot.Checkpoint{},
	}
	rand.Read(r.secret[:])
	return r
}

// Value returns a signal, a fact or a part of one with its content replaced.
// Turns must come before whatever refers to them.
func Value[T any](r *Redactor, v T) T {
	r.walk(reflect.ValueOf(&v).Elem(), (*Redactor).text)
	return v
}

// Text returns the stand-in for text.
func (r *Redactor) Text(s string) string { return r.text(s) }

// ID returns the id that a turn or checkpoint has once it is redacted.
func (r *Redactor) ID(id string) string {
	if turn, ok := r.turns[id]; ok {
		return turn.ID
	}
	if checkpoint, ok := r.checkpoints[id]; ok {
		return checkpoint.ID
	}
	return r.standIn(id, styleHash)
}

// Turn returns the redacted turn that had an id, if it has been seen.
func (r *Redactor) Turn(id string) (snapshot.Turn, bool) {
	turn, ok := r.turns[id]
	return turn, ok
}

// Learn notes which turns and checkpoints a step made of the stand-ins, so that
// a later return to one of them finds the same. Both steps had the same shape.
func (r *Redactor) Learn(original, redacted effect.Persist) {
	was, now := &original.Facts, &redacted.Facts
	for i := range min(was.Turns.Len(), now.Turns.Len()) {
		r.turns[was.Turns.At(i).ID] = now.Turns.At(i)
	}
	for i := range min(was.Checkpoints.Len(), now.Checkpoints.Len()) {
		r.checkpoints[was.Checkpoints.At(i).ID] = now.Checkpoints.At(i)
	}
}

// A rule gives the stand-in for the strings of a field.
type rule func(r *Redactor, s string) string

// rules has the rule of each field, as "Type.Field", that is not plain content.
var rules = func() map[string]rule {
	rules := map[string]rule{
		"Tool.Name": (*Redactor).declare, "Block.Data": (*Redactor).data, "Block.MediaType": (*Redactor).mediaType,
		"Block.ID": (*Redactor).callID, "Block.ProviderID": (*Redactor).callID, "Call.Name": (*Redactor).toolName,
		"Submit.Invoke": (*Redactor).toolName, "Input.Invoke": (*Redactor).toolName, "BeginStep.Agent": (*Redactor).toolName,
	}
	// Retry delays derive from the ids of sessions and runs. The rest names
	// parts of the program, without which an incident could not be read.
	for field := range strings.FieldsSeq(`
		Session.ID Submit.Session Configure.Session Rebase.Session Parent.Session Child.Session
		Run.ID Session.Run Submit.Run Abort.Run Withdraw.Run Prior.Run Input.Run Input.Into Turn.Run Call.Run Checkpoint.Run
		Call.ID Parent.Call Decide.Call Verdict.Call LateResult.Call
		ChildProgress.Session ChildEnded.Session AddChecks.Run Checked.Withheld Decide.Withheld
		WholeResult.Call LargeResults.Reader Deferred.Search
		Config.Detach Cancel.Call Recover.Only Input.Call Detached.Outcome Input.Root Submit.Root FormerTool.Name FormerTool.Today
		BeginStep.Name BeginStep.Position EndStep.Name Complete.Step CallStep.Position
		Model.Name Turn.Model Checkpoint.Model ProviderData.Origin Limits.StopOnTools Plan.Tools Transfer.Tool Checked.Stop Run.Detail
		Settings.Temperature Settings.ReasoningEffort Settings.ToolChoice Prices.Currency Usage.Currency Completion.ProviderFinish`) {
		rules[field] = func(_ *Redactor, s string) string { return s }
	}
	for field := range strings.FieldsSeq(`
		Turn.ID Turn.Parent Input.Turn Call.Turn Run.Reply Work.Round Session.Head Session.Checkpoint Rebase.Parent Revision.Turn
		Checkpoint.ID Checkpoint.Previous Checkpoint.Boundary Checkpoint.Head Input.Digest Prior.Digest Revision.Effects Revision.Confirm`) {
		rules[field] = (*Redactor).ID
	}
	for field := range strings.FieldsSeq(`Submit.Trace Decide.Trace Input.Trace Hold.Trace Work.Trace`) {
		rules[field] = func(*Redactor, string) string { return "" }
	}
	return rules
}()

func (r *Redactor) declare(name string) string {
	r.tools[name] = true
	return name
}

// toolName hides a name that the model made up, which could be anything.
func (r *Redactor) toolName(name string) string {
	if r.tools[name] {
		return name
	}
	return r.madeUpName(name)
}

func (r *Redactor) data(s string) string { return r.standIn(s, styleData) }

func (r *Redactor) mediaType(s string) string {
	if kind, parameters, ok := strings.Cut(s, ";"); ok {
		return kind + ";" + r.standIn(parameters, stylePlain)
	}
	return s
}

var ownCallID = regexp.MustCompile(`^c[0-9]+$`)

func (r *Redactor) callID(id string) string {
	if ownCallID.MatchString(id) {
		return id
	}
	return r.standIn(id, stylePlain)
}

// walk redacts v in place. It copies slices, maps and what pointers point to,
// because those are shared.
func (r *Redactor) walk(v reflect.Value, apply rule) {
	switch v.Kind() {
	case reflect.String:
		// The other string types are enumerations.
		if t := v.Type(); v.Len() > 0 && (t == reflect.TypeFor[string]() || t == reflect.TypeFor[snapshot.Bytes]()) {
			v.SetString(apply(r, v.String()))
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(r.copyOf(v.Elem(), apply))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(r.copyOf(v.Elem(), apply).Addr())
		}
	case reflect.Map:
		if !v.IsNil() {
			hidden := reflect.MakeMap(v.Type())
			for key, value := range v.Seq2() {
				hidden.SetMapIndex(r.copyOf(key, apply), r.copyOf(value, apply))
			}
			v.Set(hidden)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 && v.Len() > 0 {
			v.SetBytes([]byte(apply(r, string(v.Bytes()))))
			return
		}
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			r.walk(v.Index(i), apply)
		}
	case reflect.Struct:
		if !v.CanInterface() || !r.special(v) {
			r.fields(v, apply)
		}
	default:
	}
}

// copyOf returns a redacted copy of v.
func (r *Redactor) copyOf(v reflect.Value, apply rule) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	r.walk(copied, apply)
	return copied
}

func (r *Redactor) fields(v reflect.Value, inherited rule) {
	for field, value := range v.Fields() {
		apply := rules[v.Type().Name()+"."+field.Name]
		switch {
		case field.Tag.Get("json") == "": // the inside of a list
			apply = inherited
		case apply == nil:
			apply = (*Redactor).text
		}
		r.walk(value, apply)
	}
}

// special redacts the structs whose fields depend on one another, and reports
// whether v is one.
func (r *Redactor) special(v reflect.Value) bool {
	switch p := v.Addr().Interface().(type) {
	case *snapshot.Metadata:
		hidden := map[string]string{}
		for key, value := range p.Map() {
			hidden[r.text(key)] = r.text(value)
		}
		*p = snapshot.MetadataOf(hidden)
	case *snapshot.Block:
		name, data := p.Name, string(p.Data)
		if r.fields(v, nil); p.Type == snapshot.BlockToolCall || p.Type == snapshot.BlockToolResult || p.Outcome != "" {
			p.Name = r.toolName(name)
		}
		if strings.HasPrefix(p.MediaType, "text/") {
			p.Data = snapshot.Bytes(r.standIn(data, stylePlain)) // its estimate depends on the widths of its characters
		}
	case *snapshot.Run:
		if r.fields(v, nil); p.Reason == snapshot.ReasonContentFilter {
			p.Detail = r.text(p.Detail) // a provider's message may quote what it refused
		}
	case *snapshot.Call:
		if p.Hold.Kind != "" {
			r.declare(p.Name) // only a declared tool is held, if perhaps a sub-agent's
		}
		r.fields(v, nil)
	case *snapshot.Detached:
		r.declare(p.Tool.Name) // its call comes first
		r.fields(v, nil)
	case *snapshot.Turn:
		id, whole := p.ID, p.ID == p.Hash() // a stub is not
		if known, ok := r.turns[id]; ok && whole {
			*p = known
		} else if r.fields(v, nil); whole {
			p.ID = p.Hash()
			r.turns[id] = *p
		}
	case *snapshot.Checkpoint:
		if known, ok := r.checkpoints[p.ID]; ok {
			*p = known
		} else {
			r.fields(v, nil)
		}
	default:
		return false
	}
	return true
}
