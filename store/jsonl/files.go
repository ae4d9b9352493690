package jsonl

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/line"
)

const (
	journalSuffix   = ".jsonl"
	namespacePrefix = "@"
	privateDir      = ".pawl"
	maxStem         = 160 // leaves room for suffixes under the usual limit of 255
	shortened       = "~" // in a stem that ends with a hash
)

// device matches the names that Windows reserves, whatever their extension.
var device = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// escape spells any bytes in characters that every file system keeps apart.
func escape(name string) string {
	if name == "" {
		return "%"
	}
	var b strings.Builder
	for i, c := range []byte(name) {
		plain := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.' && i > 0 && i < len(name)-1
		switch {
		case plain && (i > 0 || !device.MatchString(name)):
			b.WriteByte(c)
		case 'A' <= c && c <= 'Z':
			b.Write([]byte{'+', c - 'A' + 'a'})
		default:
			b.Write(hex.AppendEncode([]byte{'%'}, []byte{c}))
		}
	}
	return b.String()
}

// unescape reverses escape, and refuses what escape does not produce.
func unescape(text string) (string, bool) {
	b := []byte(text)
	for i := 1; i < len(b); i++ {
		if b[i-1] == '+' {
			b[i] -= 'a' - 'A'
		}
	}
	// Of the texts that are refused here, only "%" passes the check below.
	name, _ := url.PathUnescape(strings.ReplaceAll(string(b), "+", ""))
	return name, escape(name) == text
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func stem(name string) string {
	text := escape(name)
	if len(text) > maxStem {
		return text[:64] + shortened + digest(name)
	}
	return text
}

// spell writes a ref in full, for lines whose file name does not say it.
func spell(ref store.Ref) string { return escape(ref.Namespace) + "/" + escape(ref.Name) }

func parseRef(text string) (store.Ref, bool) {
	first, second, _ := strings.Cut(text, "/")
	namespace, ok1 := unescape(first)
	name, ok2 := unescape(second)
	return store.Ref{Namespace: namespace, Name: name}, ok1 && ok2
}

// label is the ref that the first line of a journal has to carry, if any.
func label(ref store.Ref) string {
	if max(len(escape(ref.Namespace)), len(escape(ref.Name))) > maxStem {
		return spell(ref)
	}
	return ""
}

// folderOf returns the name of a namespace's folder, which is empty for the store's own.
func folderOf(namespace string) string {
	if namespace == "" {
		return ""
	}
	return namespacePrefix + stem(namespace)
}

func (b *backend) namespaceDir(namespace string) string {
	return filepath.Join(b.dir, folderOf(namespace))
}

func (b *backend) journalPath(ref store.Ref) string {
	return filepath.Join(b.namespaceDir(ref.Namespace), stem(ref.Name)+journalSuffix)
}

func indexPath(journal string) string { return strings.TrimSuffix(journal, journalSuffix) + ".index" }

func (b *backend) private(parts ...string) string {
	return filepath.Join(b.dir, privateDir, filepath.Join(parts...))
}

func (b *backend) lockPath(ref store.Ref, kind string) string {
	return b.private("locks", digest(spell(ref))+"."+kind)
}

func (b *backend) inboxDir(ref store.Ref) string { return b.private("mail", digest(spell(ref))) }

// readDir lists a folder, which is empty if it does not exist.
func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// makeDir creates a folder and its parents, durably.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call, and logs changes to folders itself
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// syncing bounds the syncs in progress, as each one takes up a thread.
var syncing = make(chan struct{}, 128)

// syncFile is a variable so that tests can count syncs and fail them.
var syncFile = func(file *os.File) error {
	syncing <- struct{}{}
	defer func() { <-syncing }()
	return syncData(file)
}

// stage durably writes the file that publish then moves to path.
func stage(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(stagedPath(path), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), syncFile(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func stagedPath(path string) string { return path + ".tmp" }

func publish(path string) error {
	if err := os.Rename(stagedPath(path), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// writeLine creates a file of one line, all at once.
func writeLine(path string, l line.Line) error {
	text, err := l.Encode()
	if err != nil {
		return err
	}
	err = stage(path, func(file *os.File) error {
		_, err := file.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	return publish(path)
}

// readLine returns the first line of a file that must have one.
func readLine(ref store.Ref, path string) (line.Line, error) {
	src, err := openSource(ref, path)
	if err != nil {
		return line.Line{}, err
	}
	defer src.close()
	for l, err := range src.lines(position{}) {
		return l.Line, err
	}
	return line.Line{}, src.damage(0, "it has no whole line")
}
