package session

// Login is the outcome of a SASL exchange.
type Login interface {
	// Expired reports whether the client must log in again before its next request.
	Expired() bool
}
