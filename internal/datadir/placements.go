package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

// PlacementsFile holds how many replicas the metadata had ever placed on the
// broker, when the broker last acted on it. It is not synced, as that would slow
// the creation of every topic; a power cut can only lower the count.
const PlacementsFile = "klamm.placements"

// Placements returns the highest count that SetPlacements left in a folder before Open.
func (s *Set) Placements() (count int64) {
	for _, f := range s.folders {
		count = max(count, f.placements)
	}
	return count
}

// SetPlacements stores a count in every working folder.
func (s *Set) SetPlacements(count int64) error {
	var errs []error
	for _, f := range s.folders {
		if f.failure != nil {
			continue
		}
		if err := f.writePlacements(count); err != nil {
			errs = append(errs, f.explain(err))
		}
	}
	return errors.Join(errs...)
}

// readPlacements takes a file that a power cut has garbled for none.
func (f *folder) readPlacements() error {
	f.placements = 0
	if !f.holds(PlacementsFile) {
		return nil
	}
	data, err := disk.ReadFile(f.fs, f.file(PlacementsFile))
	if count, garbled := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64); garbled == nil {
		f.placements = count
	}
	return err
}

// writePlacements writes in place and at one length, so that a crash does not empty the file.
func (f *folder) writePlacements(count int64) error {
	file, err := f.fs.Open(f.file(PlacementsFile))
	if errors.Is(err, fs.ErrNotExist) {
		file, err = f.fs.Create(f.file(PlacementsFile))
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(fmt.Appendf(nil, "%019d\n", count), 0)
	return errors.Join(err, file.Close())
}
