//go:build !linux

package broker

import (
	"os"
	"os/exec"
)

// Only Linux ties a child to its parent. Elsewhere, a crashed test leaves its brokers running.
func dieWithParent(*exec.Cmd) {}

func awaitEffect(*os.Process, os.Signal) error { return nil }
