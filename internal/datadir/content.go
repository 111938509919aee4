package datadir

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

// IsNew reports whether no node has ever used a folder, which need not exist.
func IsNew(fsys disk.FS, path string) bool {
	_, err := fsys.Stat(filepath.Join(path, identityFile))
	return errors.Is(err, fs.ErrNotExist)
}

// StoredID returns the random id that a folder was made with, if that can be read.
func StoredID(fsys disk.FS, path string) (id [16]byte, found bool) {
	data, err := disk.ReadFile(fsys, filepath.Join(path, identityFile))
	if err != nil {
		return id, false
	}
	stored, _ := decodeIdentity(data)
	if stored == nil {
		return id, false
	}
	return stored.folderID, true
}

// Contents names what a node has stored in a folder, apart from the folder's identity
// and lock. Whatever else lies there is someone else's.
func Contents(fsys disk.FS, path string) ([]string, error) {
	entries, err := fsys.ReadDir(path)
	var names []string
	for _, e := range entries {
		isLog := isPartitionName(e.Name) || strings.HasSuffix(e.Name, ".delete") || strings.HasSuffix(e.Name, ".future")
		if isLog && !e.IsDir { // It may be a link to a folder.
			info, _ := fsys.Stat(filepath.Join(path, e.Name))
			isLog = info.IsDir
		}
		if isLog || slices.Contains([]string{"__cluster_metadata", "logs.catalog", PlacementsFile, cleanFile}, e.Name) {
			names = append(names, e.Name)
		}
	}
	return names, err
}
