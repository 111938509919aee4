// Package embed measures how fast servertest gives a test a clean cluster, beside
// franz-go's kfake and beside starting afresh. Run it with `make bench-embed`.
package embed
