// Klamm is a Kafka-compatible broker.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

func main() {
	followMemoryCap()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := &cobra.Command{
		Use:   "klamm",
		Short: "A Kafka-compatible broker in one small binary",
	}
	root.AddCommand(serveCommand())
	root.AddCommand(doctorCommand(), versionCommand())
	return cli.Execute(ctx, root)
}
