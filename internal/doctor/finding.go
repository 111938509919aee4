// Package doctor says in plain words why clients are stuck, and what to do. It is an
// ordinary client: it asks the cluster about its brokers, partitions and transactions, and
// each Klamm broker about the errors that its clients have met.
package doctor

// Kind is a stable name for a class of findings.
type Kind string

// The kinds, with causes before their usual effects.
const (
	NoConnection      Kind = "no-connection"
	AdvertisedAddress Kind = "advertised-address"
	TLS               Kind = "tls"
	Login             Kind = "login"
	MissingACL        Kind = "missing-acl"
	OfflinePartition  Kind = "offline-partition"
	UnderMinISR       Kind = "under-min-isr"
	OpenTransaction   Kind = "open-transaction"
	Rebalancing       Kind = "rebalancing"
	ClientError       Kind = "client-error"
)

// Finding is one thing that is wrong. Its fields hold only printable text.
type Finding struct {
	Kind Kind `json:"kind"`
	// Subject is a short title, such as `group "billing"`.
	Subject string `json:"subject"`
	Problem string `json:"problem"`
	Advice  string `json:"advice"`
	// Command follows the advice, quoted for a POSIX shell. Not every finding has one.
	Command string `json:"command,omitempty"`
}

// Report is the outcome of an examination. Neither list is nil.
type Report struct {
	Findings []Finding `json:"findings"`
	// Skipped has a sentence for each check that could not be made, with the reason.
	Skipped []string `json:"skipped"`
}
