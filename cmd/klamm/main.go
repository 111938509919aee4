// Klamm is a Kafka-compatible broker.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/admin"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/offline"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/records"
)

func main() {
	followMemoryCap()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return cli.Execute(ctx, rootCommand())
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "klamm",
		Short: "A Kafka-compatible broker in one small binary",
		Example: `  klamm serve
  klamm topic create orders --partitions 3
  klamm produce orders < lines.txt
  klamm consume orders --from-beginning --max 3`,
	}
	root.AddCommand(serveCommand(), devCommand(), doctorCommand(), offline.Command())
	root.AddCommand(records.Commands()...)
	root.AddCommand(admin.Commands()...)
	addVersion(root)
	return root
}
