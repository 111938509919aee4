//go:build linux

package main

import (
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
)

func tlsScenario() scenario {
	target := atMostTimes(0.8, broker.Kafka)
	return scenario{
		name:   "tls",
		method: "The bulk produce and fetch, with half as much, on an SSL listener with each broker's default protocols and ciphers.",
		rows: []row{
			{"Produce over TLS, broker CPU", "s/GiB", target},
			{"Fetch over TLS, broker CPU", "s/GiB", target},
		},
		warm: warmTLS,
	}
}

// certificateFolder is a pki.Owner outside a test.
type certificateFolder string

func (certificateFolder) Helper()           {}
func (certificateFolder) Fatal(args ...any) { log.Fatal(args...) }
func (f certificateFolder) TempDir() string { return string(f) }

func warmTLS(ctx context.Context, t *trial) (pass, error) {
	dir, err := os.MkdirTemp(t.dir, "certificates-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	const secure broker.Listener = "SECURE"
	authority := pki.NewAuthority(certificateFolder(dir), "bench")
	if err := t.start(ctx, broker.Config{Protocols: map[broker.Listener]string{secure: "SSL"}, Settings: authority.Issue("node").Settings()}); err != nil {
		return nil, err
	}
	s := bulkShape(t.bulkMiB / 2)
	s.client = []kgo.Opt{kgo.SeedBrokers(t.cluster.Node(1).Advertised(secure)), kgo.DialTLSConfig(authority.Client())}
	if err := t.warmUp(ctx, s); err != nil {
		return nil, err
	}
	return pass(func(ctx context.Context) ([]float64, error) {
		produce, fetch, err := t.timeLoad(ctx, s)
		return []float64{produce.cpuPerGiB(s.mib), fetch.cpuPerGiB(s.mib)}, err
	}).after(ctx, 1)
}
