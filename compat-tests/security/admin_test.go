package security

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	adminListener = "ADMIN"

	adminTokenRenewal  = 3_600_000
	adminTokenLifetime = 7_200_000
)

// adminSession sends requests as one user, and never tries one again.
type adminSession struct {
	*testing.T
	cluster *broker.Cluster
	user    string
	// version caps those of the requests under test.
	version int16
}

func TestSecurityAdminRequests(t *testing.T) {
	t.Parallel()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		cluster := broker.StartForTest(t, broker.Config{
			Kind: kind, Protocols: map[broker.Listener]string{adminListener: "SASL_PLAINTEXT"},
			Settings: map[string]string{
				"authorizer.class.name":            standardAuthorizer,
				"super.users":                      "User:ANONYMOUS;User:alice;User:bob;User:carol",
				"delegation.token.secret.key":      "key",
				"delegation.token.expiry.time.ms":  fmt.Sprint(adminTokenRenewal),
				"delegation.token.max.lifetime.ms": fmt.Sprint(adminTokenLifetime),
				"sasl.enabled.mechanisms":          "PLAIN",
				"listener.name.admin.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required " +
					`user_alice="secret" user_bob="secret" user_carol="secret";`,
			},
		})
		run := func(name string, version int16, test func(adminSession)) {
			t.Run(name, func(t *testing.T) { test(adminSession{t, cluster, "alice", version}) })
		}
		for version := int16(1); version <= 3; version++ {
			run(fmt.Sprint("filters find and delete ACLs at v", version), version, adminCheckACLFilters)
			run(fmt.Sprint("a token is created, renewed and expired at v", version), version, adminCheckTokenLife)
		}
		run("bad ACLs are refused", 3, adminCheckBadACLs)
		run("a token for another user", 3, adminCheckTokenForAnother)
	})
}

func (s adminSession) as(user string) adminSession {
	s.user = user
	return s
}

type adminRequest[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

func adminCall[R kmsg.Response](s adminSession, req adminRequest[R]) R {
	s.Helper()
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(req.Key(), min(s.version, req.MaxVersion()))
	client, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.AddrsOf(adminListener)...), kgo.MaxVersions(versions),
		kgo.SASL(plain.Auth{User: s.user, Pass: "secret"}.AsMechanism()), kgo.DisableClientMetrics(), kgo.RequestTimeoutOverhead(patience))
	must.OK(s, err)
	defer client.Close()
	resp, err := req.RequestWith(s.Context(), client.SeedBrokers()[0])
	must.OK(s, err)
	return resp
}

func adminEqual[T any](s adminSession, what string, got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(kmsg.Tags{})); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantCode takes nil for success.
func (s adminSession) wantCode(what string, got int16, want *kerr.Error) {
	s.Helper()
	if kerr.TypedErrorForCode(got) != want {
		s.Errorf("%s: got %v, want %v", what, kerr.TypedErrorForCode(got), want)
	}
}

// await gives Kafka the time that it takes to apply a change that it has answered.
// Klamm gets none.
func (s adminSession) await(what string, holds func() bool) {
	s.Helper()
	if s.cluster.Kind == broker.Kafka {
		await(s.T, what, holds)
	} else if !holds() {
		s.Fatal("it is not true that", what)
	}
}
