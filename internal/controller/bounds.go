package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Every node holds all of the metadata in memory, so each set in it has a bound.
const (
	maxACLs             = 100_000
	maxScramCredentials = 100_000
	maxQuotaEntities    = 100_000
	maxConfiguredGroups = 100_000
	maxTokens           = 20_000
	// Any client that has logged in may create tokens, so none may take them all.
	maxTokensOfRequester = 2_000
	maxRenewers          = 32
	// maxNameBytes bounds each name, principal, host and salt in those sets.
	maxNameBytes = 1024
)

func errTooMany(what string, limit int) error {
	return wire.Errorf(kerr.PolicyViolation, "there can be at most %d %s", limit, what)
}

func checkLengths(what string, texts ...string) error {
	for _, text := range texts {
		if len(text) > maxNameBytes {
			return wire.Errorf(kerr.PolicyViolation, "%s has %d bytes; the limit is %d", what, len(text), maxNameBytes)
		}
	}
	return nil
}
