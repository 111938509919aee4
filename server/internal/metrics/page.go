package metrics

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/klamm-broker/klamm/internal/order"
)

// A packer takes 0.8 MiB, several times what the rest of a small scrape does.
var packers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// writePage answers in the text format, which every scraper reads.
func writePage(w http.ResponseWriter, r *http.Request, samples []sample) error {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Add("Vary", "Accept-Encoding")
	if !takesGzip(r) {
		return writeText(w, samples)
	}
	w.Header().Set("Content-Encoding", "gzip")
	packed := packers.Get().(*gzip.Writer)
	defer packers.Put(packed)
	packed.Reset(w)
	return errors.Join(writeText(packed, samples), packed.Close())
}

// takesGzip passes over a coding that has a weight, which may be a refusal.
func takesGzip(r *http.Request) bool {
	return slices.ContainsFunc(strings.Split(r.Header.Get("Accept-Encoding"), ","), func(coding string) bool {
		return strings.EqualFold(strings.TrimSpace(coding), "gzip")
	})
}

// writeText sorts the series, since the format wants those of a metric together, whatever their node.
func writeText(w io.Writer, samples []sample) error {
	byValue := func(a, b *dto.LabelPair) int { return strings.Compare(a.GetValue(), b.GetValue()) }
	order.Sort(samples, func(a, b sample) int {
		return cmp.Or(strings.Compare(a.family.name, b.family.name), slices.CompareFunc(a.metric.Label, b.metric.Label, byValue))
	})
	for len(samples) > 0 {
		f := samples[0].family
		all := dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind}
		for ; len(samples) > 0 && samples[0].family.name == f.name; samples = samples[1:] {
			all.Metric = append(all.Metric, samples[0].metric)
		}
		if _, err := expfmt.MetricFamilyToText(w, &all); err != nil {
			return err
		}
	}
	return nil
}
