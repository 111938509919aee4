package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestWhoMayConnectAndUnderWhatName(t *testing.T) {
	root := issue(nil, "root", authority)
	alice, stranger := issue(root, "alice").showing(), issue(issue(nil, "root", authority), "alice").showing()
	for _, c := range []struct {
		auth, rules   string
		client        values
		user, failure string
	}{
		{auth: "none", client: alice},
		{auth: "requested"},
		{auth: "requested", client: alice, user: "CN=alice"},
		{auth: "requested", client: stranger, failure: "unknown authority"},
		{auth: "required", failure: "certificate required"},
		{auth: "required", client: issue(root, "alice", expired).showing(), failure: "expired"},
		{auth: "required", rules: "RULE:CN=(.*)/$1/U", client: alice, user: "ALICE"},
		{auth: "required", rules: "RULE:OU=(.*)/$1/", client: alice, failure: "gives no name"},
	} {
		settings := values{"ssl.client.auth": c.auth}
		if c.rules != "" {
			settings["ssl.principal.mapping.rules"] = c.rules
		}
		server := sideOf(issue(root, "node").showing(), root.trusted(), settings)
		var user string
		_, conn, err := meet(t, sideOf(root.trusted(), c.client), server)
		if err == nil {
			user, err = server.User(conn)
		}
		if expect(t, err, c.failure); user != c.user {
			t.Errorf("%s %s: got user %q, want %q", c.auth, c.rules, user, c.user)
		}
	}
}

func TestANodeChecksTheOtherNodesCertificate(t *testing.T) {
	root := issue(nil, "root", authority)
	anyHost := values{"ssl.endpoint.identification.algorithm": ""}
	for _, c := range []struct {
		server  *identity
		client  values
		failure string
	}{
		{server: issue(root, "host", nameless)},
		{server: issue(root, "elsewhere", nameless), failure: "not host"},
		{server: issue(root, "elsewhere", nameless), client: anyHost},
		{server: issue(nil, "host"), client: anyHost, failure: "unknown authority"},
		{server: issue(root, "host", expired), client: anyHost, failure: "expired"},
	} {
		_, _, err := meet(t, sideOf(root.trusted(), c.client), sideOf(c.server.showing()))
		expect(t, err, c.failure)
	}
}

func TestBrokersMustTrustEachOther(t *testing.T) {
	root := issue(nil, "root", authority)
	_, err := open(Options{Mutual: true}, issue(nil, "node").showing(), root.trusted())
	expect(t, err, "would refuse each other")
	s, err := open(Options{Mutual: true}, issue(root, "node", expired).showing(), root.trusted())
	if expect(t, err, ""); !strings.Contains(s.log.String(), "is valid only from") {
		t.Errorf("no warning of the expiry in %q", &s.log)
	}
}

func TestVersionsAndCipherSuitesFollowTheSettings(t *testing.T) {
	id := issue(nil, "node")
	const chacha = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"
	for _, c := range []struct {
		client, server values
		version        uint16
		suite, failure string
	}{
		{version: tls.VersionTLS13},
		{server: values{"ssl.enabled.protocols": "TLSv1.2,TLSv1.1,TLSv1"}, version: tls.VersionTLS12},
		{server: values{"ssl.cipher.suites": "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256, " + chacha}, version: tls.VersionTLS12, suite: chacha},
		{server: values{"ssl.enabled.protocols": "TLSv1.3"}, client: values{"ssl.enabled.protocols": "TLSv1.2"}, failure: "version"},
	} {
		conn, _, err := meet(t, sideOf(id.trusted(), c.client), sideOf(id.showing(), c.server))
		if expect(t, err, c.failure); err != nil {
			continue
		}
		if got := conn.ConnectionState(); got.Version != c.version || c.suite != "" && tls.CipherSuiteName(got.CipherSuite) != c.suite {
			t.Errorf("%v: got version %x and %s", c.server, got.Version, tls.CipherSuiteName(got.CipherSuite))
		}
	}
}

func TestOnlyAGoodNewFileReplacesTheCertificate(t *testing.T) {
	root := issue(nil, "root", authority)
	whole := func(id *identity) string { return id.keyPEM() + id.certPEM() }
	first, second := issue(root, "node"), issue(root, "node")
	path := file(t, whole(first))
	client, server := sideOf(root.trusted()), sideOf(values{"ssl.keystore.type": "PEM", "ssl.keystore.location": path})
	for _, c := range []struct {
		content string
		serves  *identity
		logs    string
	}{
		{second.keyPEM(), first, "holds no certificate"},
		{whole(issue(root, "other")), first, "ssl.allow.dn.changes"},
		{whole(issue(root, "node", nameless)), first, "ssl.allow.san.changes"},
		{whole(issue(root, "node", expired)), first, "is valid only from"},
		{whole(second), second, "loaded new certificates"},
	} {
		server.log.Reset()
		must.OrPanic(0, os.Rename(file(t, c.content), path))
		for range 2 {
			conn, _, err := meet(t, client, server)
			if !must.OrPanic(conn, err).ConnectionState().PeerCertificates[0].Equal(c.serves.Certificate) {
				t.Errorf("%s: the wrong certificate is served", c.logs)
			}
		}
		if strings.Count(server.log.String(), c.logs) != 1 {
			t.Errorf("got log %q, want one line with %q", &server.log, c.logs)
		}
	}
}

func TestACertificateThatCameEarlyIsServedOnceItIsValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, early := issue(nil, "node"), issue(nil, "node", func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Second) })
		path := file(t, first.keyPEM()+first.certPEM())
		server := sideOf(values{"ssl.keystore.type": "PEM", "ssl.keystore.location": path})
		must.OrPanic(0, os.Rename(file(t, early.keyPEM()+early.certPEM()), path))
		for i, want := range []*identity{first, early, early} {
			if !server.credentials().Keys[0].Leaf.Equal(want.Certificate) {
				t.Errorf("the wrong certificate is served after %d pauses", i)
			}
			time.Sleep(retryTime)
		}
		if got := strings.Count(server.log.String(), "loaded new"); got != 1 {
			t.Errorf("loaded %d times", got)
		}
	})
}

func TestNewSettingsAreCheckedAndThenServed(t *testing.T) {
	root := issue(nil, "root", authority)
	server, renamed := sideOf(issue(root, "node").showing()), issue(root, "other")
	expect(t, server.Check(settingsOf(renamed.showing())), "ssl.allow.dn.changes")
	next := settingsOf(renamed.showing(), values{"ssl.allow.dn.changes": "true"})
	expect(t, server.Check(next), "")
	server.settings = next
	conn, _, err := meet(t, sideOf(root.trusted()), server)
	if !must.OrPanic(conn, err).ConnectionState().PeerCertificates[0].Equal(renamed.Certificate) {
		t.Error("the old certificate is served")
	}
}

func TestPlainKafkaIsToldFromABadHandshake(t *testing.T) {
	near, far := socketPair(t)
	must.OrPanic(near.Write([]byte{0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0xff, 0xff}))
	_, err := sideOf(issue(nil, "node").showing()).Accept(t.Context(), far)
	expect(t, err, "does not speak TLS")
}

type countingConn struct {
	net.Conn
	writes int
}

func (c *countingConn) Write(p []byte) (int, error) { c.writes++; return c.Conn.Write(p) }

func TestMuchDataTakesFewWritesAndArrivesWhole(t *testing.T) {
	id := issue(nil, "node")
	near, far, err := meet(t, sideOf(id.trusted()), sideOf(id.showing()))
	counter := &countingConn{Conn: must.OrPanic(far, err).socket.Conn}
	far.socket.Conn = counter
	sent := make([]byte, 8*batchBytes+1)
	must.OrPanic(rand.Read(sent))
	go func() {
		must.OrPanic(far.Write(sent))
		far.Close()
	}()
	if !bytes.Equal(must.OrPanic(io.ReadAll(near)), sent) {
		t.Error("other bytes arrived")
	}
	far.socket.mu.Lock()
	defer far.socket.mu.Unlock()
	if want := 8 + 1 + 1; counter.writes != want { // with the last byte, and the goodbye
		t.Errorf("got %d writes, want %d", counter.writes, want)
	}
}

func TestCloseDoesNotWaitForAPeerThatNeverReads(t *testing.T) {
	id := issue(nil, "node")
	_, far, err := meet(t, sideOf(id.trusted()), sideOf(id.showing()))
	stuck, _ := net.Pipe()
	must.OrPanic(far, err).socket.Conn = stuck
	if err := far.Close(); !errors.Is(err, io.ErrClosedPipe) { // rather than crypto/tls's deadline
		t.Errorf("got %v", err)
	}
}
