package control

import (
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestRunningBrokerStopsWhenTheControllerComesBackWithOlderMetadata(t *testing.T) {
	inCluster(t, func(c *cluster) {
		const voters = "1@n1:9093"
		all := c.start(spec{id: 1, roles: controllerOnly, voters: voters}, spec{id: 2, roles: brokerOnly, voters: voters})
		controller, broker := all[0], all[1]
		current := c.kill(controller)
		older := current
		older.fs = current.fs.Crash(1)

		controller = c.start(current)[0]
		for _, name := range []string{"a", "b", "c", "d"} {
			must.OK(c, broker.createTopic(name, 1))
		}
		c.kill(controller)
		c.start(older)
		select {
		case err := <-broker.Failed():
			c.expectError(err, "metadata is older")
		case <-time.After(time.Minute):
			c.Fatal("the broker goes on")
		}
	})
}
