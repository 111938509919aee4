package share

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
)

func TestSessionsTogetherHoldBoundedPartitions(t *testing.T) {
	var s Service
	s.wanted.Store(maxWantedPartitions - 2)
	first, second, two := new(session), new(session), []metadata.PartitionID{{Index: 0}, {Index: 1}}
	if err := s.want(first, two, nil); err != nil {
		t.Fatal(err)
	}
	if err := s.want(second, two, nil); !errors.Is(err, kerr.ShareSessionLimitReached) {
		t.Errorf("past the limit: %v", err)
	}
	s.wantNothing(first)
	if err := s.want(second, two, nil); err != nil {
		t.Errorf("after another session has ended: %v", err)
	}
}

func TestRepeatedPartitionsTakeNoRoomInASession(t *testing.T) {
	var sess session
	if err := new(Service).want(&sess, make([]metadata.PartitionID, 1000), nil); err != nil || cap(sess.wanted) > 2 {
		t.Errorf("room for %d partitions: %v", cap(sess.wanted), err)
	}
}
