package coordinator

import (
	"fmt"
	"testing"
	"time"
)

func TestReloadChangesNeitherOffsetsNorTheirExpiryAtAnyVersion(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const first, last = 2, firstVersionWithTopicIDs
		for version := int16(first); version <= last; version++ {
			req := commitRequest(version, fmt.Sprint("v", version), "orders", 0, 7)
			req.Topics[0].TopicID = r.image.Topic("orders").ID
			wantCode(t, r.commit(req), nil)
		}
		wantAll := func(offset int64) {
			for version := first; version <= last; version++ {
				r.wantOffset(fmt.Sprint("v", version), "orders", 0, offset)
			}
		}
		pass(time.Hour)
		r.reload()
		pass(retention - time.Hour - time.Second)
		wantAll(7)
		pass(time.Second)
		wantAll(-1)
	})
}
