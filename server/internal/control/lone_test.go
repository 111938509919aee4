package control

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestLoneNodeStartsAndStopsWithoutWaitingOrLogging(t *testing.T) {
	inCluster(t, func(c *cluster) {
		began := time.Now()
		p := c.launch(spec{id: 0, roles: combined})
		must.OK(c, p.outcome())
		must.OK(c, p.createTopic("a", 1))
		if id := p.Image().ClusterID(); len(id) != 22 || id != p.folders.ClusterID() || p.activeController() != 0 {
			c.Errorf("cluster %q, controller %d", id, p.activeController())
		}
		must.OK(c, p.terminate())
		if time.Since(began) != 0 || p.log.String() != "" {
			c.Errorf("took %v, and logged %s", time.Since(began), &p.log)
		}
	})
}

func TestIdleLoneNodeWritesNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		before := p.fs.Changes()
		time.Sleep(time.Hour)
		if p.fs.Changes() != before {
			c.Error("it wrote")
		}
		c.expectUndisturbed(p)
	})
}

func TestLoneNodeRestartsWithAnotherControllerAddressOrNone(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined, voters: "1@n1:9093", settings: map[string]string{"cluster.id": "given"}})[0]
		must.OK(c, p.createTopic("a", 1))
		for _, addr := range []string{"elsewhere:9093", ""} {
			epoch, again := p.membership.Epoch(), c.kill(p)
			again.machine, again.voters, again.settings = "elsewhere", "", nil
			if addr != "" {
				again.voters = "1@" + addr
			}
			p = c.start(again)[0]
			if im := p.Image(); im.Topic("a") == nil || im.ClusterID() != "given" || p.membership.Epoch() <= epoch || p.knownVoters()[0].Addr != addr {
				c.Errorf("cluster %q, epoch %d, voters %v", im.ClusterID(), p.membership.Epoch(), p.knownVoters())
			}
		}
	})
}

func TestLoneNodeRecoversFromAPowerCutAnywhereInItsFirstStart(t *testing.T) {
	for at, done := 1, false; !done; at++ {
		inCluster(t, func(c *cluster) {
			fs := disktest.New()
			fs.CutPowerAt(at)
			p := c.launch(spec{id: 1, roles: combined, fs: fs})
			done = p.outcome() == nil && p.createTopic("a", 1) == nil
			for seed := range uint64(3) {
				again := c.launch(spec{id: 1, roles: combined, fs: fs.Crash(seed)})
				if err := again.outcome(); err != nil || done && again.Image().Topic("a") == nil {
					c.Fatalf("change %d, seed %d: %v", at, seed, err)
				}
			}
		})
	}
}

func TestLostMetadataLogIsNotTakenForANewCluster(t *testing.T) {
	inCluster(t, func(c *cluster) {
		again := c.kill(c.start(spec{id: 1, roles: combined})[0])
		must.OK(c, again.fs.RemoveAll("/data/__cluster_metadata"))
		c.expectError(c.launch(again).outcome(), "metadata log is missing")
	})
}

func TestFullDiskFailsTheRequestAndTheNode(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		p.fs.SetCapacity(p.fs.Used())
		if err := p.createTopic("a", 1); !errors.Is(err, kerr.KafkaStorageError) || p.Image().Topic("a") != nil {
			c.Fatal(err)
		}
		c.expectError(<-p.Failed(), "cannot write the metadata log")
	})
}

func TestUnregisteredBrokerStops(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		_, err := p.do(&kmsg.UnregisterBrokerRequest{BrokerID: 1})
		must.OK(c, err)
		c.expectError(<-p.Failed(), "broker 1 was unregistered from")
	})
}

func TestSettingsChangeOnlyWithDynamicValues(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		settings, image := p.Settings(), p.Image()
		go func() { _ = p.createTopic("a", 1) }()
		next, err := p.Next(c.Context(), image)
		if err != nil || next.Topic("a") == nil || p.Settings() != settings {
			c.Fatal("after a new topic:", err)
		}
		_, err = p.do(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker,
			Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "message.max.bytes", Value: new("4321")}},
		}}})
		if err != nil || p.Settings().Topic(nil).MaxMessageBytes != 4321 {
			c.Fatal("after a new setting:", err)
		}
	})
}

func TestRequestOfAClientThatHungUpTakesEffect(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		ctx, cancel := context.WithCancel(c.Context())
		cancel()
		_, _ = p.Do(ctx, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "a", NumPartitions: 1, ReplicationFactor: 1}}})
		c.await("the topic", func() bool { return p.Image().Topic("a") != nil })
	})
}

func TestMoreRequestsThanTheQueueHoldsAreAllAnswered(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		results := make(chan error)
		for i := range 3 * queuedJobs {
			go func() { results <- p.createTopic(fmt.Sprint("t", i), 1) }()
		}
		for range 3 * queuedJobs {
			must.OK(c, <-results)
		}
	})
}
