package metadata

import (
	"strings"
	"testing"
)

func TestAFeatureLevelIsKeptBySnapshotsAndByEarlierImages(t *testing.T) {
	images := []*Image{Empty()}
	for level := int16(1); level <= 2; level++ {
		next, err := images[level-1].Apply(uint64(level), []Record{FeatureRecord{Name: TransactionVersion, Level: level}})
		if err != nil {
			t.Fatal(err)
		}
		images = append(images, next)
	}
	for want, im := range images {
		restored, err := FromSnapshot(im.Index(), im.Snapshot())
		if err != nil {
			t.Fatal(err)
		}
		if got := restored.Feature(TransactionVersion); int(got) != want {
			t.Errorf("got level %d, want %d", got, want)
		}
	}
}

func TestAFeatureOfANewerReleaseIsRefusedOnceItIsOn(t *testing.T) {
	for r, refused := range map[FeatureRecord]bool{{TransactionVersion, 3}: true, {"new.version", 1}: true, {"new.version", 0}: false} {
		_, err := FromSnapshot(1, EncodeRecords([]Record{r}))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "needs a newer Klamm") {
			t.Errorf("%v gives %v", r, err)
		}
	}
}
