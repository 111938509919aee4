package coordinator

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
)

func TestUnusedMemberIDsAreBoundedAndKeepNobodyOut(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		asked := &kmsg.LeaveGroupRequest{Version: 3, Group: "g"}
		for range classic.MaxPending + 5 {
			c := r.client("g")
			c.askForID()
			asked.Members = append(asked.Members, kmsg.LeaveGroupRequestMember{MemberID: c.req.MemberID})
		}
		last := r.client("g")
		last.askForID()
		known := 0
		for _, m := range r.LeaveGroup(t.Context(), asked).Members {
			if m.ErrorCode == 0 {
				known++
			}
		}
		wantEqual(t, known, classic.MaxPending-1)
		last.join()
	})
}
