package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
)

const (
	serverFlag    = "bootstrap-server"
	configFlag    = "command-config"
	defaultServer = "127.0.0.1:9092"
)

// ConnectionFlags gives cmd and its subcommands -b, --command-config and --json. It returns cmd.
func ConnectionFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.PersistentFlags()
	flags.StringP(serverFlag, "b", defaultServer, "connect to `HOST:PORT`, or to one of several with commas between")
	flags.String(configFlag, "", "read TLS and SASL settings from a Kafka client properties `FILE`")
	return JSONFlag(cmd)
}

// NewClient returns a client as cmd's ConnectionFlags ask. It has not connected yet.
func NewClient(cmd *cobra.Command) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(defaultServer), kgo.ClientID("klamm-cli"), kgo.DisableClientMetrics(),
		// kadm answers from the client's metadata while that is younger than this.
		kgo.MetadataMinAge(50 * time.Millisecond),
	}
	if file := cmd.Flag(configFlag); file.Changed {
		more, ignored, err := client.Options(file.Value.String())
		if err != nil {
			return nil, err
		}
		if len(ignored) > 0 {
			Note(cmd, "These have no effect in %s: %s.", file.Value, strings.Join(ignored, ", "))
		}
		opts = append(opts, more...)
	}
	if given := cmd.Flag(serverFlag); given.Changed {
		servers, err := client.Servers(given.Value.String())
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", serverFlag, err)
		}
		opts = append(opts, kgo.SeedBrokers(servers...))
	}
	return kgo.NewClient(opts...)
}

// Session is a command's connection to a cluster.
type Session struct {
	Cmd    *cobra.Command
	Ctx    context.Context // ends at Ctrl-C
	Client *kgo.Client
	Admin  *kadm.Client
}

// reachAny fails if no broker answers at the address that it advertises. Some
// requests would try such an address for half a minute.
func reachAny(ctx context.Context, cl *kgo.Client) (err error) {
	brokers := cl.DiscoveredBrokers()
	results := make(chan error, len(brokers))
	for _, broker := range brokers {
		go func() {
			_, err := broker.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			results <- err
		}()
	}
	for range brokers {
		if err = <-results; err == nil {
			break
		}
	}
	return err
}

// Servers lists a client's bootstrap servers.
func Servers(cl *kgo.Client) string {
	servers, _ := cl.OptValue(kgo.SeedBrokers).([]string)
	return strings.Join(servers, ",")
}

// Connected makes a cobra RunE that connects first.
func Connected(run func(s *Session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cl, err := NewClient(cmd)
		if err != nil {
			return err
		}
		defer cl.Close()
		ctx := cmd.Context()
		if err := cl.Ping(ctx); err != nil {
			return fmt.Errorf("cannot connect to %s: %w", Servers(cl), err)
		}
		if err = reachAny(ctx, cl); err == nil {
			err = client.ExplainLostAnswer(run(&Session{cmd, ctx, cl, kadm.NewClient(cl)}, args))
		}
		return client.ExplainAdvertised(err)
	}
}
