package segments

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// point is a position in the segment with a base offset.
type point struct{ base, position int64 }

// LoseUnsynced does to a killed Klamm node what a loss of power may: it cuts each active segment
// somewhere above the place up to which the node has recorded a sync. It returns the bytes lost.
func LoseUnsynced(dataDir string, random *rand.Rand) (lost int64, err error) {
	partitions, err := files(dataDir)
	if err != nil {
		return 0, err
	}
	recorded, err := readCatalog(dataDir)
	if err != nil {
		return 0, err
	}
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		tail, err := tailPoint(filepath.Join(dataDir, name))
		if err != nil {
			return 0, err
		}
		n, err := cutAbove(slices.Max(partitions[name]), []point{recorded[name].recoveryPoint, tail}, random)
		if err != nil {
			return 0, err
		}
		lost += n
	}
	return lost, nil
}

func cutAbove(segment string, synced []point, random *rand.Rand) (lost int64, err error) {
	info, err := os.Stat(segment)
	if err != nil {
		return 0, err
	}
	var keep int64
	for _, p := range synced {
		if filepath.Base(segment) == fmt.Sprintf("%020d.log", p.base) {
			keep = max(keep, p.position)
		}
	}
	if keep >= info.Size() {
		return 0, nil
	}
	if random.IntN(2) == 0 { // Most such cuts fall inside a batch.
		keep += random.Int64N(info.Size() - keep)
	}
	return info.Size() - keep, os.Truncate(segment, keep)
}

func readIfPresent(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// tailPoint reads the place of a partition's last checkpoint, which reaches the catalog only later.
func tailPoint(partitionDir string) (point, error) {
	data, err := readIfPresent(filepath.Join(partitionDir, "tail.state"))
	if len(data) == 0 {
		return point{}, err
	}
	if data[0] != 1 {
		return point{}, fmt.Errorf("the tail state of %s has the unknown version %d", partitionDir, data[0])
	}
	var fields [3]int64 // base offset, end offset, size
	data = data[1:]
	for i := range fields {
		value, n := binary.Varint(data)
		if n <= 0 {
			return point{}, fmt.Errorf("the tail state of %s is cut short", partitionDir)
		}
		fields[i], data = value, data[n:]
	}
	return point{fields[0], fields[2]}, nil
}
