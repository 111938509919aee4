package control

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestRandomFaultsGiveNoWrongAnswerAndStopNobody(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				c.startThree(combined, map[string]string{"metadata.log.max.record.bytes.between.snapshots": "20000"})
				random := rand.New(rand.NewPCG(seed, 0))
				var clients sync.WaitGroup
				var results sync.Map
				for step := range 30 {
					for _, p := range c.processes {
						name := fmt.Sprint("t", step, "-", p.id)
						clients.Go(func() { results.Store(name, p.createTopic(name, 1)) })
					}
					c.disturb(random)
					time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
				}
				c.network.Heal()
				clients.Wait()
				for _, p := range c.processes {
					must.OK(c, p.outcome())
				}
				c.expectUndisturbed(c.processes...)
				for name, result := range results.Range {
					err, _ := result.(error)
					for _, p := range c.processes {
						exists := p.Image().Topic(name.(string)) != nil
						unknown := errors.Is(err, kerr.RequestTimedOut) || errors.Is(err, kerr.KafkaStorageError)
						if exists != (err == nil) && !unknown {
							c.Errorf("%s got %v, yet on node %d it exists: %v", name, err, p.id, exists)
						}
					}
				}
			})
		})
	}
}

func (c *cluster) disturb(random *rand.Rand) {
	pick := func() *process { return c.processes[random.IntN(len(c.processes))] }
	switch random.IntN(6) {
	case 0:
		c.launch(c.kill(pick()))
	case 1:
		c.isolate(pick())
	case 2:
		c.network.Cut(pick().machine, pick().machine)
	default:
		c.network.Heal()
	}
}
