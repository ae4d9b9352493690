package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/snapshot"
)

// A Turn is a turn with all removed or repaired that no protocol would accept.
//
// A user turn has text that is not blank, and files that the codec accepts. A
// tool turn has results, each with text. An assistant turn has text, calls, and
// the other blocks that this model wrote; its text is blank only if Native is set.
type Turn struct {
	Role    snapshot.Role
	Blocks  []Block
	Own     bool // this model wrote it
	Rebound bool // it was written under another prefix; see [snapshot.Request]
}

// A Block is a block of a [Turn]. In a call or a result, ID is valid for the
// protocol and unique, and Name is valid. A call's Text is a JSON object. A
// result's Files are those that the codec accepts, and its Native is its call's.
// ProviderID is set only where this model gave it.
type Block struct {
	snapshot.Block
	Native Object // the data that this model's decoder gave to [Stream.Emit]
}

// Failed reports whether a result is anything but a success.
func (b *Block) Failed() bool { return b.Outcome != "" && b.Outcome != snapshot.OutcomeSuccess }

// Arguments returns a call's arguments.
func (b *Block) Arguments() jsontree.Raw {
	return jsontree.Raw(jsontree.Text(jsontree.ParseObject(b.Text)))
}

// Unsigned is the signature that Google documents for calls that Gemini did not make.
const Unsigned = "skip_thought_signature_validator"

// Blank reports whether text is only white space.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// IsImage reports whether a file is an image in a format that all protocols take.
func IsImage(file snapshot.Block) bool {
	switch file.MediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// IsPDF reports whether a file is a PDF.
func IsPDF(file snapshot.Block) bool { return file.MediaType == "application/pdf" }

// FilesNote introduces a result's files where they must follow in a user message.
func FilesNote(result *Block) string {
	return "Files returned by the call to " + result.Name + " above:"
}

// NativeData returns the data that a protocol's decoder put on a block, or nil.
func NativeData(b snapshot.Block, protocol string) Object {
	if b.Provider.Origin != protocol || b.Provider.Version != dataVersion {
		return nil
	}
	return jsontree.ParseObject(b.Provider.Data)
}

// clean prepares a turn, and notes in tr what later turns depend on.
func (m *Model) clean(tr *transcript, req *Request, turn snapshot.Turn) Turn {
	t := Turn{
		Role: turn.Role, Blocks: tr.scratch[:0],
		Own:     turn.Model == "" || turn.Model == req.Model.Name,
		Rebound: req.Rebound > 0 && turn.Depth <= req.Rebound,
	}
	tr.place = filePlace{session: req.Session, turn: turn.ID}
	for source := range turn.Blocks.All() {
		var keep bool
		b := Block{Block: source}
		switch turn.Role {
		case snapshot.RoleAssistant:
			if t.Own {
				b.Native = NativeData(source, m.protocol.Name)
			}
			keep = m.cleanReply(tr, req, &b, t.Own)
		case snapshot.RoleTool:
			keep = m.cleanResult(tr, req, &b)
		default:
			if b.Type == snapshot.BlockFile {
				b.Block = m.cleanFile(tr, req, source)
			}
			keep = b.Type == snapshot.BlockFile || b.Type == snapshot.BlockText && !Blank(b.Text)
		}
		if !keep {
			continue
		}
		if t.Blocks = append(t.Blocks, b); b.Type != snapshot.BlockReasoning {
			tr.TextBytes += len(b.Text)
		} else {
			tr.hasReasoning = true
		}
	}
	if len(t.Blocks) == 0 && turn.Role == snapshot.RoleUser {
		t.Blocks = append(t.Blocks, Block{Block: snapshot.Text("(empty)")})
	}
	tr.scratch = t.Blocks
	return t
}

func (m *Model) cleanReply(tr *transcript, req *Request, b *Block, own bool) (keep bool) {
	switch b.Type {
	case snapshot.BlockToolCall:
		if req.renames {
			b.Text = renameMembers(b.Text, req.tool(b.Name).toModel)
		}
		b.ID, b.Name = tr.newID(b.Block, m.protocol.CallID), safeName(b.Name)
		if jsontree.ParseObject(b.Text) == nil {
			b.Text = "{}" // the result tells the model what was wrong
		}
		if !own {
			b.ProviderID = ""
		}
		tr.HasCalls, tr.unanswered = true, append(tr.unanswered, call{b.ID, b.Name, b.ProviderID, b.Native})
		return true
	case snapshot.BlockText:
		return b.Native != nil || !Blank(b.Text)
	default:
		return b.Native != nil
	}
}

func (m *Model) cleanResult(tr *transcript, req *Request, b *Block) (keep bool) {
	if b.Type != snapshot.BlockToolResult || len(tr.unanswered) == 0 {
		return false
	}
	c := tr.unanswered[0]
	b.ID, b.Name, b.ProviderID, b.Native, tr.unanswered = c.id, c.name, c.providerID, c.native, tr.unanswered[1:]

	var files []snapshot.Block
	for file := range b.Files.All() {
		if file = m.cleanFile(tr, req, file); file.Type == snapshot.BlockFile {
			files = append(files, file)
		} else {
			b.Text = strings.TrimPrefix(b.Text+"\n"+file.Text, "\n")
		}
	}
	b.Files = snapshot.ListOf(files...)
	switch {
	case !Blank(b.Text):
	case len(files) > 0:
		b.Text = "(see the files)"
	default:
		b.Text = "(no output)"
	}
	return true
}

var (
	validName  = regexp.MustCompile(`^[a-zA-Z_][\w-]{0,63}$`)
	notInNames = regexp.MustCompile(`[^\w-]+`)
)

// safeName returns a tool name that every protocol accepts.
func safeName(name string) string {
	if validName.MatchString(name) {
		return name
	}
	return standIn(name, name)
}

// standIn returns a valid name that looks like name, and differs for each identity.
func standIn(name, identity string) string {
	plain := notInNames.ReplaceAllString(name, "_")
	return "_" + plain[:min(len(plain), 50)] + "_" + digest(identity)
}

// digest returns nine letters and digits.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base32.StdEncoding.EncodeToString(sum[:10])[:9]
}

// newID keeps the provider's id of a call where it can, because signatures may
// refer to it. The choice depends only on earlier turns, so it never changes.
func (tr *transcript) newID(b snapshot.Block, valid *regexp.Regexp) string {
	id := b.ProviderID
	if !valid.MatchString(id) || tr.ids[id] {
		id = digest(cmp.Or(b.ID, tr.lastID))
	}
	for tr.ids[id] {
		id = digest(id + tr.lastID)
	}
	if tr.ids == nil {
		tr.ids = map[string]bool{}
	}
	tr.ids[id], tr.lastID = true, id
	return id
}
