// Klamm is a Kafka-compatible broker.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/admin"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/offline"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/records"
)

// A second signal ends the process at once, unless it comes within signalEcho of the
// first: timeout and npm pass one on, which then arrives twice.
const signalEcho = time.Second

func main() {
	followMemoryCap()
	os.Exit(run())
}

func run() int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) })
	return cli.Execute(ctx, rootCommand(os.Args[1:]))
}

func rootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "klamm",
		Short: "A Kafka-compatible broker in one small binary",
		Example: `  klamm serve
  klamm topic create orders --partitions 3
  klamm produce orders < lines.txt
  klamm consume orders --from-beginning --max 3`,
	}
	root.AddCommand(serveCommand())
	if len(args) > 0 && args[0] == "serve" {
		return root // The other commands would be an eighth of an idle broker's own memory.
	}
	root.AddCommand(devCommand(), doctorCommand(), offline.Command())
	root.AddCommand(records.Commands()...)
	root.AddCommand(admin.Commands()...)
	addVersion(root)
	return root
}
