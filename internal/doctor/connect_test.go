package doctor_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
)

// withTLS adds a TLS listener to the plain one, and returns a client's trust in it.
func withTLS(t *testing.T) (map[string]string, kgo.Opt) {
	public, private, err := ed25519.GenerateKey(nil)
	must.OK(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Get(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0", "ssl.keystore.type": "PEM", "ssl.keystore.certificate.chain": string(certificate),
		"ssl.keystore.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(private))(t)})),
	}, kgo.DialTLSConfig(&tls.Config{RootCAs: roots})
}

func TestAMismatchIsExplainedAtBothEnds(t *testing.T) {
	t.Parallel()
	secure, trusting := withTLS(t)
	needsCertificate := map[string]string{"ssl.client.auth": "required"}
	distrusting := kgo.DialTLSConfig(&tls.Config{RootCAs: x509.NewCertPool()})
	stranger := scram.Auth{User: "bob", Pass: "wrong-secret"}
	for name, c := range map[string]struct {
		settings, more map[string]string
		listener       string
		option         kgo.Opt
		kind           doctor.Kind
		own, brokers   string
	}{
		"TLS to a plain port":   {nil, nil, "PLAINTEXT", trusting, doctor.TLS, "this port is plaintext", "speaks TLS on listener PLAINTEXT"},
		"TLS to a SASL port":    {withLogins(), nil, "SASL_PLAINTEXT", trusting, doctor.TLS, "this port is plaintext", "speaks TLS on listener SASL_PLAINTEXT"},
		"plaintext to TLS":      {secure, nil, "SSL", kgo.ClientID("plain"), doctor.TLS, "This port speaks TLS", "speaks plaintext on listener SSL"},
		"an unknown authority":  {secure, nil, "SSL", distrusting, doctor.TLS, "unknown authority", "bad certificate"},
		"no client certificate": {secure, needsCertificate, "SSL", trusting, doctor.TLS, "certificate", "didn't provide a certificate"},
		"a wrong password":      {withLogins(), nil, "SASL_PLAINTEXT", asAlice("wrong-secret"), doctor.Login, "login with PLAIN is refused", `PLAIN: wrong password for "alice"`},
		"an unknown user":       {withLogins(), nil, "SASL_PLAINTEXT", kgo.SASL(stranger.AsSha256Mechanism()), doctor.Login, "SCRAM-SHA-256", `SCRAM-SHA-256: there is no user "bob"`},
		"another mechanism":     {withLogins(), nil, "SASL_PLAINTEXT", kgo.SASL(stranger.AsSha512Mechanism()), doctor.Login, "SCRAM-SHA-512", `"SCRAM-SHA-512" is not in`},
		"no login":              {withLogins(), nil, "SASL_PLAINTEXT", kgo.ClientID("plain"), doctor.Login, "wants a SASL login", "set up for SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addrs := start(t, c.settings, c.more)
			stuck, healthy := connect(t, addrs[c.listener], c.option), connect(t, addrs["PLAINTEXT"])
			refused(t, stuck.Ping(bounded(t)))
			await(t, healthy, c.kind, "a client at 127.0.0.1", c.brokers)
			expectOnly(t, stuck, c.kind, addrs[c.listener], c.own)
			if text := fmt.Sprint(examine(t, healthy), examine(t, stuck)); strings.Contains(text, "-secret") {
				t.Errorf("a password is shown: %s", text)
			}
		})
	}
}

func TestALoginOnAPortWithoutSASL(t *testing.T) {
	t.Parallel()
	expectOnly(t, connect(t, start(t)["PLAINTEXT"], asAlice("right-secret")), doctor.Login, "this listener has none")
}

func TestNoBrokerAtTheBootstrapAddress(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	expectOnly(t, connect(t, closed), doctor.NoConnection, "Nothing answers at "+closed)

	noName := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "kafka", IsNotFound: true}}
	})
	expectOnly(t, connect(t, closed, noName), doctor.NoConnection, `"kafka" does not resolve`)

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	// An HTTP server waits for the end of a line.
	expectOnly(t, connect(t, web.Listener.Addr().String(), kgo.ClientID("line\n")), doctor.NoConnection, "does not answer as a broker does")

	silent := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer silent.Close()
	// The time must run out in the wait for an answer, however long a busy machine takes to connect.
	unhurried := kgo.Dialer(func(_ context.Context, network, addr string) (net.Conn, error) { return net.Dial(network, addr) })
	report := doctor.Examine(bounded(t), connect(t, silent.Addr().String(), unhurried), doctor.Options{Timeout: 50 * time.Millisecond})
	if len(report.Findings) != 1 || !says(report.Findings[0], doctor.NoConnection, "No answer comes", "50ms") {
		t.Errorf("a silent port: %+v", report)
	}
}

func TestAProbeGivesTheClientsID(t *testing.T) {
	t.Parallel()
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	var serving sync.WaitGroup
	var named, nameless int
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			first := make([]byte, 4096)
			n, _ := conn.Read(first)
			if bytes.Contains(first[:n], []byte("examiner")) {
				named++
			} else if n > 0 && first[0] == 0 { // TLS begins otherwise.
				nameless++
			}
			_ = conn.Close()
		}
	})
	expectOnly(t, connect(t, listener.Addr().String(), kgo.ClientID("examiner")), doctor.NoConnection, "does not answer as a broker does")
	must.OK(t, listener.Close())
	if serving.Wait(); named < 2 || nameless > 0 {
		t.Errorf("%d requests have the id, and %d lack it", named, nameless)
	}
}

func advertising(addr string) map[string]string {
	return map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0,OUTSIDE://127.0.0.1:0", "advertised.listeners": "OUTSIDE://" + addr,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,OUTSIDE:PLAINTEXT",
	}
}

func TestTheBootstrapAddressAloneIsEnough(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	addrs := start(t, advertising(closed))
	outside := connect(t, addrs["OUTSIDE"])
	must.OK(t, outside.Ping(bounded(t)))
	expectOnly(t, outside, doctor.AdvertisedAddress, "are sent on to "+closed, "Nothing answers", "advertised.listeners", "loopback")

	beginTransaction(t, addrs["PLAINTEXT"], "checkout")
	refused(t, connect(t, addrs["OUTSIDE"], kgo.DialTLS()).Ping(bounded(t)))
	await(t, outside, doctor.OpenTransaction, "checkout")
	await(t, outside, doctor.TLS, "listener OUTSIDE")
}

func TestAnAdvertisedAddressOfAnotherBroker(t *testing.T) {
	t.Parallel()
	foreign := start(t, map[string]string{"cluster.id": "one"})["PLAINTEXT"]
	expectOnly(t, connect(t, start(t, advertising(foreign))["OUTSIDE"]), doctor.AdvertisedAddress, "another cluster")

	fellow := start(t, advertising(foreign), map[string]string{"cluster.id": "one", "node.id": "7"})["OUTSIDE"]
	expectOnly(t, connect(t, fellow), doctor.AdvertisedAddress, "broker 7 at "+foreign, "also the address of broker 1")
}

func TestInABrokerTheAdvertisedAddressIsTriedApart(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	bound := start(t, advertising(closed))["OUTSIDE"]
	inside := connect(t, bound, kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, bound)
	}))
	report := doctor.Examine(bounded(t), inside, doctor.Options{Timeout: patience, InBroker: true})
	if len(report.Findings) != 1 || !says(report.Findings[0], doctor.AdvertisedAddress, "Nothing answers at "+closed, "from the broker's machine") {
		t.Errorf("got %+v", report)
	}
}
