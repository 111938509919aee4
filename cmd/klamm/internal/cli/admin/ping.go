package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

const pingInterval = 25 * time.Millisecond

func pingCommand() *cobra.Command {
	var wait bool
	var timeout time.Duration
	var brokers int
	cmd := &cobra.Command{
		Use: "ping", Short: "Check that a broker answers, or wait until it does", Args: cobra.NoArgs,
		Long:    "Exit with 0 if the bootstrap server answers a client, and with 1 if not. It\nsuits the health check of a container.",
		Example: "  klamm ping --wait --timeout 30s\n  klamm ping -b kafka:9092 --wait --brokers 3",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("timeout") {
				if timeout = 5 * time.Second; wait {
					timeout = time.Minute
				}
			}
			if timeout <= 0 {
				return fmt.Errorf("--timeout %s is not above 0", timeout)
			}
			if brokers < 1 {
				return fmt.Errorf("--brokers %d is below 1", brokers)
			}
			return ping(cmd, wait, timeout, brokers)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "try again until it answers")
	cmd.Flags().IntVar(&brokers, "brokers", 1, "expect it to know at least `N` running brokers")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after `DURATION` (default 5s, or 1m with --wait)")
	return cmd
}

func ping(cmd *cobra.Command, wait bool, timeout time.Duration, brokers int) error {
	cl, err := cli.NewClient(cmd)
	if err != nil {
		return err
	}
	// Closing, unlike a context, also ends a handshake that gets no answer.
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	context.AfterFunc(ctx, cl.Close)

	var cause error
	for ctx.Err() == nil {
		if err = cl.Ping(ctx); err == nil {
			known := len(cl.DiscoveredBrokers())
			if known >= brokers {
				return pong(cmd, cli.Servers(cl), known)
			}
			err = fmt.Errorf("it knows %s, not %d", cli.Count(known, "broker"), brokers)
		}
		if ctx.Err() != nil {
			break
		}
		if _, refused := errors.AsType[*kerr.Error](err); refused || !wait {
			return fmt.Errorf("%s is not ready: %w", cli.Servers(cl), err)
		}
		cause = err
		_ = cli.Pause(ctx, pingInterval) // The loop's condition sees it.
	}
	if cause == nil || cmd.Context().Err() != nil {
		cause = ctx.Err()
	}
	return fmt.Errorf("%s was not ready within %s: %w", cli.Servers(cl), timeout, cause)
}

func pong(cmd *cobra.Command, servers string, brokers int) error {
	result := struct {
		Servers string `json:"bootstrap_servers"`
		Brokers int    `json:"brokers"`
	}{servers, brokers}
	return cli.Show(cmd, result, func(p *cli.Page) {
		p.Line("%s answers, and knows %s.", result.Servers, cli.Count(result.Brokers, "broker"))
	})
}
