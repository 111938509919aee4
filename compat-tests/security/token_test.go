package security

import (
	"encoding/base64"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

func (s *saslSite) asBob(t *testing.T) *kadm.Client {
	return kadm.NewClient(s.client(t, saslEvery, plain.Auth{User: "bob", Pass: "bob-secret"}.AsMechanism()))
}

func tokenLogin(token kadm.DelegationToken) scram.Auth {
	return scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
}

// createToken returns a token of bob's that the broker knows of.
func (s *saslSite) createToken(t *testing.T) kadm.DelegationToken {
	t.Helper()
	token, err := s.asBob(t).CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{})
	must.OK(t, err)
	s.awaitLogin(t, tokenLogin(token).AsSha256Mechanism(), nil)
	s.awaitLogin(t, tokenLogin(token).AsSha512Mechanism(), nil)
	return token
}

func (s *saslSite) testDelegationTokens(t *testing.T) {
	token := s.createToken(t)
	login := tokenLogin(token)
	client := s.client(t, saslEvery, login.AsSha512Mechanism())
	if _, err := kadm.NewClient(client).CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{}); !errors.Is(err, kerr.DelegationTokenRequestNotAllowed) {
		t.Fatalf("a token's holder asks for another token: got %v", err)
	}
	if err := client.ProduceSync(expect.Within(t, patience), kgo.StringRecord("token")).FirstErr(); err != nil {
		t.Error(err)
	}

	_ = s.wantRefusal(t, saslEvery, "a token as a user", scram.Auth{User: login.User, Pass: login.Pass}.AsSha256Mechanism())
	_ = s.wantRefusal(t, saslEvery, "a user as a token", scram.Auth{User: "alice", Pass: saslPassword, IsToken: true}.AsSha256Mechanism())
	_ = s.wantRefusal(t, saslEvery, "a wrong HMAC", scram.Auth{User: login.User, Pass: "guessed-secret", IsToken: true}.AsSha256Mechanism())

	if _, err := s.asBob(t).ExpireDelegationToken(t.Context(), token.HMAC, -1e6); err != nil {
		t.Fatal(err)
	}
	s.awaitLogin(t, login.AsSha256Mechanism(), kerr.SaslAuthenticationFailed)
}
