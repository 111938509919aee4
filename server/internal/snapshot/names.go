package snapshot

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/klamm-broker/klamm/internal/order"
)

// Seeded names the snapshot that a reset returns to. CheckName refuses it.
const Seeded = ""

const (
	maxNameLength = 100
	filePrefix    = "snapshot-"
)

// Info describes a snapshot.
type Info struct {
	Name    string
	Created time.Time // zero if the file is damaged
	Bytes   int64
}

// CheckName says why no snapshot can have a name, or returns nil.
func CheckName(name string) error {
	plain := func(r rune) bool { return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	odd := func(r rune) bool { return !plain(r) && !strings.ContainsRune("._-", r) }
	if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, odd) || !plain(rune(name[0])) || strings.HasSuffix(name, ".") {
		return fmt.Errorf(`%.120q cannot name a snapshot; use up to %d ASCII letters, digits, ".", "_" and "-", `+
			`with a letter or digit first and no "." last`, name, maxNameLength)
	}
	return nil
}

func (f *Folders) pathOf(name string) string {
	if name == Seeded {
		return f.file(seededFile)
	}
	var escaped strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			escaped.WriteByte('!')
		}
		escaped.WriteRune(r)
	}
	return f.file(filePrefix + escaped.String())
}

// Has reports whether a snapshot exists.
func (f *Folders) Has(name string) bool {
	return name == Seeded && f.bareSeed != nil || exists(f.fs, f.pathOf(name))
}

// List returns the snapshots in the order of their names.
func (f *Folders) List() ([]Info, error) {
	entries, err := f.fs.ReadDir(f.file(""))
	infos := []Info{}
	for _, e := range entries {
		escaped, ok := strings.CutPrefix(e.Name, filePrefix)
		info := Info{Name: strings.ReplaceAll(escaped, "!", "")}
		if !ok || CheckName(info.Name) != nil {
			continue
		}
		if s, err := f.Read(info.Name); err == nil {
			info.Created, info.Bytes = s.created, s.bytes
			s.Close()
		}
		infos = append(infos, info)
	}
	order.Sort(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, err
}

// Delete removes a snapshot.
func (f *Folders) Delete(name string) error {
	if err := f.fs.Remove(f.pathOf(name)); err != nil {
		return err
	}
	return f.fs.SyncDir(f.file(""))
}
