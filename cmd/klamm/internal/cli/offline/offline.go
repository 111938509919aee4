// Package offline has the commands that read log files without a broker. They
// open files only for reading, and take no lock.
package offline

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

const pathHelp = `A PATH is a data folder, a partition's folder or a segment, of Klamm or of Apache
Kafka. Nothing is changed. While a broker writes, a last batch may look cut short.`

// Command returns `log`, for the root to hold.
func Command() *cobra.Command {
	return cli.JSONFlag(cli.Family("log", "Read and check log files, with no broker", dumpCommand(), verifyCommand()))
}

// segment is one file of batches.
type segment struct {
	path      string
	base      int64 // -1 if the name does not give it
	partition client.Partition
}

func segmentAt(path string) segment {
	s := segment{path: path, base: -1}
	if digits, ok := strings.CutSuffix(filepath.Base(path), ".log"); ok && len(digits) == 20 {
		if base, err := strconv.ParseUint(digits, 10, 63); err == nil {
			s.base = int64(base)
		}
	}
	absolute, _ := filepath.Abs(path) // Without it, the records only lack their topic.
	folder := filepath.Base(filepath.Dir(absolute))
	if dash := strings.LastIndexByte(folder, '-'); dash > 0 {
		if number, err := strconv.ParseUint(folder[dash+1:], 10, 31); err == nil {
			s.partition = client.Partition{Topic: folder[:dash], Number: int32(number)}
		}
	}
	return s
}

// findSegments lists the segments under paths, each folder's in order of offset.
func findSegments(paths []string) (found []segment, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			inside, err := segmentsIn(path)
			if err != nil {
				return nil, err
			}
			found = append(found, inside...)
		case !info.Mode().IsRegular() || isSideFile(path):
			return nil, client.Advise(fmt.Errorf("%q is not a segment", path), "Name a .log file, or its folder.")
		default:
			found = append(found, segmentAt(path))
		}
	}
	return found, nil
}

func isSideFile(path string) bool {
	switch filepath.Ext(path) {
	case ".index", ".timeindex", ".txnindex", ".state", ".metadata", ".catalog", ".identity", ".wal":
		return true
	}
	return false
}

func segmentsIn(root string) (found []segment, err error) {
	isData := false
	// The separator makes the walk follow a root that is a link.
	err = filepath.WalkDir(strings.TrimRight(root, `/`)+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch name := entry.Name(); {
		case entry.IsDir() && (name == "lost+found" || strings.HasSuffix(name, "-delete") || strings.HasSuffix(name, ".delete")):
			return fs.SkipDir
		case name == "klamm.identity" || name == "meta.properties" || name == "partition.metadata":
			isData = true
		case strings.HasSuffix(name, ".log") && !entry.IsDir():
			if s := segmentAt(path); s.base >= 0 {
				found = append(found, s)
			}
		}
		return nil
	})
	if err == nil && len(found) == 0 && !isData {
		err = client.Advise(fmt.Errorf("%q holds no segment", root), "Name a broker's data folder, such as ./klamm-data.")
	}
	return found, err
}

func damaged(count int) error {
	return client.Advise(fmt.Errorf("found damage in %s", cli.Count(count, "place")),
		"A broker cuts off an unfinished end and rebuilds a missing index by itself. For other damage, `klamm log dump --json` saves what can be read. To copy another replica, stop only this broker, wait until `klamm topic describe` shows another as the leader, and move the partition's folder aside. Never do so with no leader running: an empty log may then replace the others.")
}
