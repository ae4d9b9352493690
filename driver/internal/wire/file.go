package wire

import (
	"hash/maphash"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/snapshot"
)

var textual = regexp.MustCompile(`^text/|[/+](json|xml|yaml)$`)

// A filePlace tells a file from every other, even from a later copy of itself.
type filePlace struct {
	session, turn string
	number        int // within the turn
	content       uint64
}

// cleanFile returns a file that can be sent, or text to send in its place.
func (m *Model) cleanFile(tr *transcript, req *Request, file snapshot.Block) snapshot.Block {
	if file.Type != snapshot.BlockFile {
		return snapshot.Text(file.Text)
	}
	tr.place.number++
	tr.place.content = maphash.String(partSeed, string(file.Data)) ^ maphash.String(partSeed, file.URL)
	key := partKey(maphash.Comparable(partSeed, tr.place))

	file.MediaType = mediaType(file)
	label := strings.Join(strings.Fields("file "+file.Name+" "+file.MediaType+" "+file.URL), " ")
	switch {
	case file.Data != "" && textual.MatchString(file.MediaType):
		return snapshot.Text("[" + label + "]\n" + string(file.Data))
	case file.Data == "" && file.URL == "" || !m.codec.Accepts(file):
		return snapshot.Text("[" + label + " was left out: this model cannot read it]")
	case req.omits(key):
		return snapshot.Text("[" + label + " was left out: the provider refused the request that held it]")
	default:
		tr.HasFiles, tr.files = true, append(tr.files, sentFile{key, strings.HasPrefix(file.MediaType, "image/")})
		return file
	}
}

// mediaType returns a file's type. For images and PDFs the bytes decide, because
// labels are often wrong and providers check them.
func mediaType(file snapshot.Block) string {
	const sniffed = 512 // DetectContentType reads no more
	label, _, _ := mime.ParseMediaType(file.MediaType)
	found := http.DetectContentType([]byte(file.Data[:min(len(file.Data), sniffed)]))
	switch {
	case textual.MatchString(label) && utf8.ValidString(string(file.Data)): // text may happen to begin as an image does
		return label
	case strings.HasPrefix(found, "image/"), found == "application/pdf":
		return found
	case label == "image/jpg":
		return "image/jpeg"
	default:
		return label
	}
}
