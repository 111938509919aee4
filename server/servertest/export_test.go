package servertest

import "github.com/klamm-broker/klamm/server/internal/dev"

// ControlsOf lets a test see the errors at which a method would end it.
func ControlsOf(c *Cluster) *dev.Controls { return c.controls }
