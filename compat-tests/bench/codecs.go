//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const codecBatchBytes = 128 << 10

func codecsScenario() scenario {
	target := atMostTimes(0.8, broker.Kafka)
	return scenario{
		name: "codecs",
		method: fmt.Sprintf("As the bulk produce, with a quarter as much in %d-byte pieces of JSON text, in batches of %d KiB "+
			"before compression. Each broker decompresses a batch to check its records.", smallValueSize, codecBatchBytes>>10),
		peers: []broker.Kind{kfake},
		rows: []row{
			{"Produce in lz4, broker CPU", "ns/record", target},
			{"Produce in zstd, broker CPU", "ns/record", target},
		},
		warm: warmCodecs,
	}
}

func warmCodecs(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	var shapes []shape
	for _, codec := range []kgo.CompressionCodec{kgo.Lz4Compression(), kgo.ZstdCompression()} {
		s := shape{mib: t.bulkMiB / 4, batchBytes: codecBatchBytes, fetchBytes: mib, valueBytes: smallValueSize, source: events(), codec: codec}
		if err := t.warmUp(ctx, s); err != nil {
			return nil, err
		}
		shapes = append(shapes, s)
	}
	return pass(func(ctx context.Context) (values []float64, err error) {
		for _, s := range shapes {
			produce, _, err := t.timeLoad(ctx, s)
			if err != nil {
				return nil, err
			}
			values = append(values, float64(produce.cpu.Nanoseconds())/float64(s.mib*mib/s.valueBytes))
		}
		return values, nil
	}).after(ctx, 2)
}

// events returns text that compresses about as well as an application's records.
func events() (text []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	actions := []string{"view", "search", "add-to-cart", "checkout", "refund"}
	for at := int64(1_700_000_000_000); len(text) < sourceBytes; at += random.Int64N(50) {
		text = fmt.Appendf(text, `{"time":%d,"user":%d,"action":%q,"item":"%06x","cents":%d}`,
			at, random.IntN(1_000_000), actions[random.IntN(len(actions))], random.IntN(1<<20), random.IntN(10_000))
	}
	return text
}
