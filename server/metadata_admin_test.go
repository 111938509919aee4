package server_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

func TestSecurityChangesAreOnEveryBrokerAtOnceAndOutliveARestart(t *testing.T) {
	t.Parallel()
	o := options(t, 3, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256",
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",

		"create.users": "SCRAM-SHA-256=[name=first,password=first-password]", "delegation.token.secret.key": "token-key",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:first;User:ANONYMOUS",
	})
	login := kgo.SASL(scram.Auth{User: "first", Pass: "first-password"}.AsSha256Mechanism())
	s, ctx := start(t, o), bounded(t)
	changes := kadm.NewClient(connect(t, s.Addrs(), login))
	must.Get(changes.CreateACLs(ctx, kadm.NewACLs().Allow("User:a").Topics("t").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral)))(t)
	must.Get(changes.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "a", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "p"}}))(t)
	must.Get(changes.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("a")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1}},
	}}))(t)
	token := must.Get(changes.CreateDelegationToken(ctx, kadm.CreateDelegationToken{}))(t)

	expectAll := func(s *server.Server) {
		for _, b := range connect(t, s.Addrs(), login).SeedBrokers() {
			acls := &kmsg.DescribeACLsRequest{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
			got := [...]int{
				len(must.Get(acls.RequestWith(ctx, b))(t).Resources),
				len(must.Get(new(kmsg.DescribeUserSCRAMCredentialsRequest).RequestWith(ctx, b))(t).Results),
				len(must.Get(new(kmsg.DescribeClientQuotasRequest).RequestWith(ctx, b))(t).Entries),
				len(must.Get(new(kmsg.DescribeDelegationTokenRequest).RequestWith(ctx, b))(t).TokenDetails),
			}
			if got != [...]int{1, 2, 1, 1} {
				t.Errorf("a broker has %v ACLs, users, quotas and tokens", got)
			}
		}
	}
	expectAll(s)
	must.OK(t, s.Close())
	expectNowhere(t, o.Settings["log.dirs"], token.HMAC, []byte("first-password"), []byte("token-key"))
	expectAll(start(t, o))
}

func expectNowhere(t *testing.T, dir string, secrets ...[]byte) {
	t.Helper()
	must.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := must.Get(fs.ReadFile(os.DirFS(dir), path))(t)
		for _, secret := range secrets {
			if bytes.Contains(data, secret) {
				t.Errorf("%s holds the secret %q", path, secret)
			}
		}
		return nil
	}))
}

func TestRootLoggerSettingChangesWhatIsLogged(t *testing.T) {
	t.Parallel()
	o := options(t, 1, nil)
	logged, seen := context.WithCancel(bounded(t))
	defer seen()
	o.Logger = slog.New(slog.NewTextHandler(logWatcher{[]byte("is not served"), seen}, &slog.HandlerOptions{Level: slog.LevelError}))
	s := start(t, o)
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBrokerLogger, ResourceName: "1",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "root", Value: new("DEBUG")}},
	}}}
	must.OK(t, kerr.ErrorForCode(must.Get(req.RequestWith(bounded(t), connect(t, s.Addrs())))(t).Resources[0].ErrorCode))

	conn := must.Get(new(net.Dialer).DialContext(logged, "tcp", s.Addrs()[0]))(t)
	defer conn.Close()
	must.Get(conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, kmsg.NewPtrVoteRequest(), 1)))(t)
	if <-logged.Done(); !errors.Is(logged.Err(), context.Canceled) {
		t.Error("the refused request was not logged")
	}
}
