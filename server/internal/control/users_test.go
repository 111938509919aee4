package control

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestFirstUsersCountUntilTheClusterSaysOtherwise(t *testing.T) {
	inCluster(t, func(c *cluster) {
		withUser := func(id int32) spec { return voter(id).set("create.users", "SCRAM-SHA-256=[name=a,password=b]") }
		knows := func(p *process) bool {
			_, found := p.ScramCredential("a", metadata.ScramSHA256)
			return found
		}
		early := c.launch(withUser(2))
		if !knows(early) {
			c.Error("the user is unknown before the cluster has formed")
		}
		others := c.start(withUser(1), voter(3))
		must.OK(c, early.outcome())
		if !knows(others[1]) {
			c.Error("the user is not in the metadata")
		}
		_, err := early.do(&kmsg.AlterUserSCRAMCredentialsRequest{
			Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "a", Mechanism: metadata.ScramSHA256}},
		})
		must.OK(c, err)
		if knows(early) || knows(c.start(c.kill(early))[0]) {
			c.Error("the setting brought a deleted user back")
		}
	})
}

func TestOnlyAControllerWithoutAVoteCanBeUnregistered(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.kill(c.start(spec{id: 5, roles: controllerOnly, seeds: "n1:9093"})[0])
		for _, step := range []struct {
			id   int32
			want error
		}{{followers[0].id, kerr.InvalidRequest}, {5, nil}, {5, kerr.ControllerIDNotRegistered}} {
			resp, err := broker.do(&kmsg.UnregisterControllerRequest{ControllerID: step.id})
			must.OK(c, err)
			if got := kerr.ErrorForCode(resp.(*kmsg.UnregisterControllerResponse).ErrorCode); !errors.Is(got, step.want) {
				c.Errorf("node %d: got %v, want %v", step.id, got, step.want)
			}
		}
		if members, active := leader.Controllers(); len(members) != 3 || active != leader.id {
			c.Errorf("the controllers are %v, led by %d", members, active)
		}
	})
}
