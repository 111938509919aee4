package log

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

const swapSuffix = ".swap"

// swapPath names a whole, durable file that replaces the segments in [base, end).
func swapPath(folder string, base, end int64) string {
	return segmentPath(folder, base, fmt.Sprintf("-%d%s", end, swapSuffix))
}

func parseSwapName(name string) (base, end int64, ok bool) {
	base, suffix, ok := parseSegmentName(name)
	digits, isSwap := strings.CutSuffix(suffix, swapSuffix)
	end, err := strconv.ParseInt(strings.TrimPrefix(digits, "-"), 10, 64)
	return base, end, ok && isSwap && err == nil
}

// finishSwap puts a swap file in place, without indexes. It can be repeated after a crash.
func finishSwap(fsys disk.FS, folder string, base, end int64) error {
	if err := syncDir(fsys, folder); err != nil {
		return err
	}
	entries, err := fsys.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, e := range entries {
		at, suffix, ok := parseSegmentName(e.Name)
		stays := at == base && (suffix == stateSuffix || suffix == logSuffix)
		if ok && base <= at && at < end && !stays && slices.Contains(segmentSuffixes(), suffix) {
			if err := removeFiles(fsys, folder, at, suffix); err != nil {
				return err
			}
		}
	}
	if err := syncDir(fsys, folder); err != nil {
		return err
	}
	if err := fsys.Rename(swapPath(folder, base, end), segmentPath(folder, base, logSuffix)); err != nil {
		return err
	}
	return syncDir(fsys, folder)
}

// swap replaces a run of segments with a cleaned one, whose file is acquired and
// lies at temp. Readers are served from it while the names change.
func (l *Log) swap(old []*segment, cleaned *segment, temp string) error {
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	// Truncation and moves replace every segment, and retention takes the oldest.
	i := l.segmentAt(cleaned.base)
	if l.segments[i] != old[0] {
		return errRetired
	}
	fsys, folder := l.store.fs, l.folder()
	if err := fsys.Rename(temp, swapPath(folder, cleaned.base, cleaned.end)); err != nil {
		return err
	}
	saved := *cleaned
	l.segments = slices.Concat(l.segments[:i], []*segment{cleaned}, l.segments[i+len(old):])
	l.generation++
	err := l.unlocked(func() error {
		for _, s := range old {
			s.retire()
		}
		if err := finishSwap(fsys, folder, saved.base, saved.end); err != nil {
			return err
		}
		return unlessPassing(saved.saveIndexes())
	})
	if err != nil {
		l.unload()
		return err
	}
	cleaned.offsets, cleaned.times, cleaned.aborted = saved.offsets, saved.times, saved.aborted
	return nil
}
