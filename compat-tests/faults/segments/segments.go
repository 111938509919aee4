// Package segments compares the partition logs in nodes' data folders, and cuts those of a killed node.
package segments

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// sizePrefix is the base offset and the length, which a batch's length does not count.
	sizePrefix = 12
	headerSize = 61
)

// files returns the segments of each partition in a data folder, oldest first, by partition name.
func files(dataDir string) (map[string][]string, error) {
	paths, err := filepath.Glob(filepath.Join(dataDir, "*-*", "[0-9]*.log"))
	partitions := map[string][]string{}
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path))
		partitions[name] = append(partitions[name], path)
	}
	return partitions, err
}

// batch stands for all bytes of a batch, the leader epoch included.
type batch struct {
	baseOffset int64
	checksum   uint32
	origin     origin
	whole      bool // as it was appended
}

// readBatches leaves out the batches below a log's start: they are deleted, and stay in
// a file only until its whole segment can go.
func readBatches(paths []string, start int64) (batches []batch, err error) {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for len(data) > 0 {
			size := headerSize
			if len(data) >= headerSize {
				size = sizePrefix + int(binary.BigEndian.Uint32(data[8:]))
			}
			if size < headerSize || size > len(data) {
				return nil, fmt.Errorf("%s ends in %d bytes that are no batch", path, len(data))
			}
			base := int64(binary.BigEndian.Uint64(data))
			if last := base + int64(binary.BigEndian.Uint32(data[lastOffsetDeltaAt:])); last >= start {
				origin, whole := readOrigin(data)
				batches = append(batches, batch{base, crc32.ChecksumIEEE(data[:size]), origin, whole})
			}
			data = data[size:]
		}
	}
	return batches, nil
}

// Compare checks that the data folders hold the same batches for every partition, wherever
// their segments begin. It returns how many batches one folder holds, and what differs.
// Each replica compacts by itself, so those of the compacted topics may differ in what is gone.
func Compare(dataDirs []string, compacted ...string) (batches int, differences []string, err error) {
	folders, names := make([]map[string][]string, len(dataDirs)), map[string][]string{}
	catalogs := make([]map[string]marks, len(dataDirs))
	for i, dir := range dataDirs {
		if folders[i], err = files(dir); err != nil {
			return 0, nil, err
		}
		if catalogs[i], err = readCatalog(dir); err != nil {
			return 0, nil, err
		}
		maps.Copy(names, folders[i])
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		var first []batch
		difference := firstDifference
		if slices.Contains(compacted, name[:strings.LastIndexByte(name, '-')]) {
			difference = compactedDifference
		}
		for i, folder := range folders {
			got, err := readBatches(folder[name], catalogs[i][name].start)
			if err != nil {
				return 0, nil, err
			}
			if i == 0 {
				first, batches = got, batches+len(got)
			} else if offset, differ := difference(first, got); differ {
				differences = append(differences, fmt.Sprintf("%s differs from offset %d on: %d batches in %s, %d in %s",
					name, offset, len(first), dataDirs[0], len(got), dataDirs[i]))
			}
		}
	}
	return batches, differences, nil
}

func firstDifference(a, b []batch) (offset int64, differ bool) {
	if slices.Equal(a, b) {
		return 0, false
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	i := 0
	for i < len(b) && a[i] == b[i] {
		i++
	}
	return a[i].baseOffset, true
}
