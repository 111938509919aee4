package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server"
)

// defaultHTTP is for those who give no properties file.
const defaultHTTP = "127.0.0.1:9644"

type serveFlags struct {
	overrides []string
	listen    string
	http      string
	dataDir   string
	ephemeral bool
	dev       bool
	seed      string
	topics    []string
	brokers   int
	logLevel  string
	json      bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [FILE.properties]",
		Short: "Run a broker",
		Long: `Run a broker until SIGINT, SIGTERM or SIGHUP.

Settings have Apache Kafka's names. Flags beat KAFKA_* variables, which beat the
file. With nothing set, one node listens on 127.0.0.1:9092.`,
		Example: `  klamm serve
  klamm serve --ephemeral --topic orders:3
  klamm serve --brokers 3 --data-dir three
  klamm serve --dev --ephemeral --seed seed.yaml
  klamm serve server.properties --override num.partitions=6`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") { // An unset variable must not drop the file's security.
				return errors.New("the name of the properties file is empty")
			}
			signal.Ignore(syscall.SIGPIPE) // A broker serves on if nobody reads what it prints.
			return f.serve(cmd.Context(), cmp.Or(args...), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.overrides, "override", nil, "set `key=value`; may be repeated")
	flags.StringVar(&f.listen, "listen", "", "serve clients on `HOST:PORT` (default 127.0.0.1:9092)")
	flags.StringVar(&f.http, "http", "", "serve the console and metrics on `HOST:PORT`, or off (default "+defaultHTTP+" if no file is given)")
	flags.StringVar(&f.dataDir, "data-dir", "", "store data in `DIR` (default ./klamm-data)")
	flags.BoolVar(&f.ephemeral, "ephemeral", false, "store data in a temporary folder, removed at the stop")
	flags.BoolVar(&f.dev, "dev", false, "offer controls for tests: faults, crashes, reset and snapshots")
	flags.StringVar(&f.seed, "seed", "", "apply the topics, records, users and ACLs of a YAML `FILE`")
	flags.StringArrayVar(&f.topics, "topic", nil, "create the topic `NAME[:PARTITIONS]` unless it exists; may be repeated")
	flags.IntVar(&f.brokers, "brokers", 1, "run a cluster of `N` brokers on consecutive ports")
	flags.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
	flags.BoolVar(&f.json, "json", false, "once ready, print the addresses as one line of JSON")
	cmd.MarkFlagsMutuallyExclusive("data-dir", "ephemeral")
	return cmd
}

func (f serveFlags) serve(ctx context.Context, file string, stdout, stderr io.Writer) (err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return fmt.Errorf("--log-level %q is not debug, info, warn or error", f.logLevel)
	}
	if f.brokers < 1 {
		return fmt.Errorf("--brokers %d is below 1", f.brokers)
	}
	if f.ephemeral {
		if f.dataDir, err = os.MkdirTemp("", "klamm-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(f.dataDir)) }()
	}
	settings, err := f.settings(file, os.Environ())
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	running, err := server.Start(ctx, server.Options{Settings: settings, Brokers: f.brokers, Logger: logger})
	if err != nil && ctx.Err() != nil {
		return nil // stopped while waiting for other nodes
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return client.Advise(err, "Another broker may be running. Stop it, or move this one with --listen and --http.")
	}
	if err != nil {
		return err
	}
	f.announce(stdout, running)
	select {
	case <-ctx.Done():
	case err = <-running.Failed():
	}
	return cmp.Or(err, running.Close()) // after a failure, Close would repeat it
}

// announce gives a test harness the ports that the system chose.
func (f serveFlags) announce(stdout io.Writer, running *server.Server) {
	if !f.json {
		fmt.Fprint(stdout, running)
		return
	}
	_ = json.NewEncoder(stdout).Encode(struct {
		BootstrapServers string `json:"bootstrap_servers"`
		URL              string `json:"url,omitempty"`
	}{strings.Join(running.Addrs(), ","), running.URL()})
}

func (f serveFlags) settings(file string, environ []string) (map[string]string, error) {
	overrides := make(map[string]string)
	for _, override := range f.overrides {
		key, value, ok := strings.Cut(override, "=")
		if !ok {
			// What follows a wrong separator may be a password.
			if end := strings.IndexAny(override, ": \t"); end >= 0 {
				override = override[:end+1] + "..."
			}
			return nil, fmt.Errorf("--override %q is not key=value", override)
		}
		overrides[key] = value
	}
	if f.dataDir != "" {
		overrides["log.dirs"], overrides["metadata.log.dir"] = f.dataDir, ""
	}
	if f.http != "" {
		overrides["http.listener"] = f.http
	}
	if f.dev {
		overrides["dev.mode"] = "true"
	}
	if f.ephemeral {
		overrides["dev.disposable"] = "true"
	}
	if f.seed != "" {
		overrides["seed.file"] = f.seed
	}
	settings, err := config.Gather(file, environ, overrides)
	if err != nil {
		return nil, err
	}
	if f.listen != "" {
		if err := config.SetListen(settings, f.listen); err != nil {
			return nil, err
		}
	}
	if file == "" && slices.Contains(environ, inContainer) {
		useContainerDefaults(settings)
	}
	if file == "" {
		suggestHTTP(settings, defaultHTTP)
	}
	for _, topic := range f.topics {
		if _, err := config.ParseTopicSpec(topic); err != nil {
			return nil, err
		}
		settings["create.topics"] += "," + topic
	}
	return settings, nil
}

// suggestHTTP gives HTTP an address unless it has one. Nobody asked for it, so it may be taken.
func suggestHTTP(settings map[string]string, addr string) {
	if _, given := settings["http.listener"]; !given {
		settings["http.listener"], settings["http.listener.optional"] = addr, cmp.Or(settings["http.listener.optional"], "true")
	}
}
