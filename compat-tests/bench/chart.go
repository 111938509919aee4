//go:build linux

package main

import (
	"fmt"
	"html"
	"math"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// The chart's measures, in pixels.
const (
	chartWidth  = 800
	labelsEnd   = 240
	evenAt      = 330
	perDoubling = 40
	headHeight  = 34
	rowHeight   = 22
)

// advantage is how many times better than Kafka Klamm is, or NaN if the row does not say which way is better.
func (r result) advantage() float64 {
	for _, b := range r.target {
		switch {
		case b.peer == broker.Kafka && b.least:
			return r.ratio(b.peer)
		case b.peer == broker.Kafka:
			return 1 / r.ratio(b.peer)
		}
	}
	return math.NaN()
}

// drawChart returns an SVG picture with a bar for each row that has a target against Kafka.
func drawChart(results []result) []byte {
	var bars []byte
	y := headHeight
	for _, r := range results {
		times := r.advantage()
		if math.IsNaN(times) {
			continue
		}
		length, colour := math.Log2(times)*perDoubling, "#2a7f62"
		if times < 1 {
			colour = "#c0392b"
		}
		bars = fmt.Appendf(bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelsEnd, y+13, html.EscapeString(r.name))
		bars = fmt.Appendf(bars, `<rect x="%.0f" y="%d" width="%.0f" height="16" fill="%s"/>`, evenAt+min(length, 0), y, math.Abs(length), colour)
		bars = fmt.Appendf(bars, `<text x="%.0f" y="%d">%s×</text>`+"\n", evenAt+max(length, 0)+6, y+13, figure(times))
		y += rowHeight
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="20" font-weight="bold">Times better than Apache Kafka (logarithmic)</text>
%s<path d="M%[3]d %[5]d V%[6]d" stroke="black"/>
</svg>
`, chartWidth, y+8, evenAt, bars, headHeight-4, y)
}
