package devapi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/web"
)

func routes(c *dev.Controls) []route {
	return slices.Concat(faultRoutes(c), brokerRoutes(c), stateRoutes(c), nowRoutes(c), waitRoutes(c))
}

type brokerStatus struct {
	ID      int32  `json:"id"`
	Address string `json:"address" doc:"HOST:PORT, which a restart keeps."`
	State   string `json:"state" doc:"running, starting (while it waits for a quorum), stopped, crashed or cut-off."`
}

type leaderMove struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	To        *int32 `json:"to,omitempty" doc:"A broker's id. Unless given it is another broker, an in-sync replica if there is one."`
}

type newLeader struct {
	Leader int32 `json:"leader" doc:"The id of the broker that leads now."`
}

func brokerRoutes(c *dev.Controls) []route {
	onBroker := func(name, summary string, control func(context.Context, int32) error) route {
		return action(name, summary, func(ctx context.Context, r struct {
			Broker *int32 `json:"broker" doc:"The broker's id."`
		}) error {
			return control(ctx, *r.Broker)
		})
	}
	return []route{
		list("brokers", "List the brokers and their states", func(context.Context) (all []brokerStatus, _ error) {
			for _, b := range c.Brokers() {
				all = append(all, brokerStatus{b.ID, b.Addr, string(b.State)})
			}
			return all, nil
		}),
		onBroker("stop-broker", "Stop a broker cleanly", c.StopBroker),
		onBroker("crash-broker", "End a broker without warning", c.CrashBroker),
		onBroker("restart-broker", "Start a broker again, on the same ports and data", c.RestartBroker),
		onBroker("cut-off-broker", "Cut a broker off from the others", c.CutOffBroker),
		onBroker("heal-broker", "End a broker's cut-off", c.HealBroker),
		query("move-leader", "Make another broker a partition's leader", func(ctx context.Context, r leaderMove) (newLeader, error) {
			to := dev.AnyOther
			if r.To != nil {
				if to = *r.To; to < 0 {
					return newLeader{}, web.Errorf(http.StatusBadRequest, `field "to" must be a broker's id; leave it out for any`)
				}
			}
			leader, err := c.MoveLeader(ctx, r.Topic, *r.Partition, to)
			return newLeader{leader}, err
		}),
	}
}

type snapshotInfo struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Bytes   int64     `json:"bytes"`
}

func stateRoutes(c *dev.Controls) []route {
	onSnapshot := func(name, summary string, control func(context.Context, string) error) route {
		return action(name, summary, func(ctx context.Context, r struct {
			Name string `json:"name" doc:"The snapshot's name."`
		}) error {
			return control(ctx, r.Name)
		})
	}
	return []route{
		action("reset", "Return to the seeded state, with every broker running and no faults", func(ctx context.Context, _ nothing) error {
			return c.Reset(ctx)
		}),
		onSnapshot("snapshot", "Save topics, records, offsets, configs and ACLs under a name", c.Snapshot),
		onSnapshot("restore", "Return to a snapshot", c.Restore),
		onSnapshot("delete-snapshot", "Delete a snapshot", c.DeleteSnapshot),
		list("snapshots", "List the snapshots", func(ctx context.Context) (all []snapshotInfo, _ error) {
			saved, err := c.Snapshots(ctx)
			for _, s := range saved {
				all = append(all, snapshotInfo{s.Name, s.Created.UTC(), s.Bytes})
			}
			return all, err
		}),
	}
}

type (
	oneGroup struct {
		Group string `json:"group"`
	}
	topicOrAll struct {
		Topic *string `json:"topic,omitempty" doc:"All topics unless given."`
	}
	oneMember struct {
		Group  string `json:"group"`
		Member string `json:"member" doc:"A member id, a group.instance.id or a client.id."`
	}
	oneTransaction struct {
		ID string `json:"transactional_id"`
	}
)

func nowRoutes(c *dev.Controls) []route {
	return []route{
		action("rebalance", "Make a group rebalance", func(ctx context.Context, r oneGroup) error {
			return c.Rebalance(ctx, r.Group)
		}),
		action("compact", "Compact now", func(ctx context.Context, r topicOrAll) error {
			return c.Compact(ctx, orEmpty(r.Topic))
		}),
		action("apply-retention", "Delete now what is past its retention", func(ctx context.Context, r topicOrAll) error {
			return c.ApplyRetention(ctx, orEmpty(r.Topic))
		}),
		action("expire-member", "End a group member's session now", func(ctx context.Context, r oneMember) error {
			return c.ExpireMember(ctx, r.Group, r.Member)
		}),
		action("expire-transaction", "Let an open transaction time out now", func(ctx context.Context, r oneTransaction) error {
			return c.ExpireTransaction(ctx, r.ID)
		}),
	}
}

type (
	stableWait struct {
		Group   string   `json:"group"`
		Members int      `json:"members,omitempty" doc:"How many it must have; at least one unless given."`
		Timeout patience `json:"timeout,omitempty"`
	}
	lagWait struct {
		Group   string   `json:"group"`
		Topics  []string `json:"topics,omitempty" doc:"Unless given, those that its members subscribe to, or else those that it has offsets in."`
		Timeout patience `json:"timeout,omitempty"`
	}
)

func waitRoutes(c *dev.Controls) []route {
	return []route{
		action("wait-stable", "Wait until a group is stable", func(ctx context.Context, r stableWait) error {
			return c.WaitStable(ctx, r.Group, r.Members)
		}),
		action("wait-no-lag", "Wait until a group has committed all that it can read", func(ctx context.Context, r lagWait) error {
			return c.WaitNoLag(ctx, r.Group, r.Topics...)
		}),
	}
}
