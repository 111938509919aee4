package doctor

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	useTLS       = "Set the client's security.protocol to SSL or SASL_SSL, or use a listener without TLS."
	usePlaintext = "Set the client's security.protocol to PLAINTEXT or SASL_PLAINTEXT, or use a listener with TLS."
	checkLogin   = "Check the client's security.protocol, sasl.mechanism and credentials against the listener's."
	checkTrust   = "The client's trust store needs the authority of the broker's certificate, which must be in date and name the host. " +
		"With ssl.client.auth=required, the client also needs a certificate that the broker trusts."
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// explainFailure says why a request to e has failed.
func (x *exam) explainFailure(ctx context.Context, e *endpoint, err error) Finding {
	f := Finding{Kind: NoConnection, Subject: "the connection to " + e.addr}
	op, _ := errors.AsType[*net.OpError](err)
	name, unresolved := errors.AsType[*net.DNSError](err)
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case unresolved:
		f.Problem, f.Advice = fmt.Sprintf("The name %q does not resolve from here.", name.Name), "Check its spelling. A container's name resolves only in its own network."
	case op != nil && op.Op == "dial":
		f.Problem, f.Advice = fmt.Sprintf("Nothing answers at %s from here: %v.", e.addr, op.Err), "Check that a broker runs and listens there, and that its port is published and open."
	case errors.Is(err, context.DeadlineExceeded):
		f.Problem = fmt.Sprintf("No answer comes from %s within %v.", e.addr, x.Timeout)
		f.Advice = "A firewall may drop the packets, the port may be another server's, or the broker is frozen or still waits for its controllers."
	case untrusted != nil:
		f.Kind, f.Problem, f.Advice = TLS, fmt.Sprintf("The broker's certificate is not accepted: %v.", untrusted.Err), checkTrust
	case op != nil && op.Op == "remote error":
		f.Kind, f.Problem, f.Advice = TLS, fmt.Sprintf("The broker refuses the TLS handshake: %v.", op.Err), checkTrust
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		f.Kind, f.Problem, f.Advice = Login, fmt.Sprintf("The login with %s is refused: %v", x.mechanism(), err), checkLogin
	case errors.Is(err, kerr.IllegalSaslState):
		f.Kind, f.Problem, f.Advice = Login, "The client logs in with SASL, and this listener has none.", checkLogin
	case e.client == nil:
		f.Problem, f.Advice = fmt.Sprintf("The address is malformed: %v.", err), "An address is HOST:PORT."
	case x.InBroker:
		f.Problem, f.Advice = fmt.Sprintf("The broker does not answer: %v.", err), "Read its log."
	default:
		f.Kind, f.Problem, f.Advice = x.probe(ctx, e, err)
	}
	return f
}

// mechanism returns "" for a client without SASL.
func (x *exam) mechanism() string {
	if mechanisms, _ := x.template.OptValue(kgo.SASL).([]sasl.Mechanism); len(mechanisms) > 0 {
		return mechanisms[0].Name()
	}
	return ""
}

// probe finds out what a port speaks that has hung up or sent nonsense. It sends no credentials.
func (x *exam) probe(ctx context.Context, e *endpoint, cause error) (kind Kind, problem, advice string) {
	ctx, cancel := context.WithTimeout(ctx, x.Timeout)
	defer cancel()
	dial, _ := x.template.OptValue(kgo.Dialer).(dialer)
	own, err := dial(ctx, "tcp", e.addr)
	_, secured := own.(*tls.Conn)
	plaintext := err == nil && !secured
	switch {
	case err == nil && x.speaksKafka(ctx, own):
		if x.mechanism() == "" {
			return Login, "The broker hangs up after the first request, as a listener does that wants a SASL login.", checkLogin
		}
		return Login, fmt.Sprintf("The broker answers, but the login with %s fails: %v.", x.mechanism(), cause), checkLogin
	case err == nil && secured:
		return TLS, fmt.Sprintf("The port hangs up after the TLS handshake, as a broker does that wants a client certificate: %v.", cause), checkTrust
	case !plaintext && x.speaksPlainKafka(ctx, e.addr):
		return TLS, "The client speaks TLS, and this port is plaintext.", usePlaintext
	case plaintext && speaksTLS(ctx, e.addr):
		return TLS, "This port speaks TLS, and the client does not.", useTLS
	}
	return NoConnection, fmt.Sprintf("Something listens at %s, but does not answer as a broker does: %v.", e.addr, cause),
		"Check the port. A proxy or a published container port accepts connections even with nothing behind it."
}

func (x *exam) speaksPlainKafka(ctx context.Context, addr string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	return err == nil && x.speaksKafka(ctx, conn)
}

// speaksKafka asks for ApiVersions, which a broker answers before any login, and closes conn.
func (x *exam) speaksKafka(ctx context.Context, conn net.Conn) bool {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	const correlationID = 0x6b6c6d6d
	clientID, _ := x.template.OptValue(kgo.ClientID).(string)
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	if _, err := conn.Write(formatter.AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), correlationID)); err != nil {
		return false
	}
	var sizeAndID [8]byte
	_, err := io.ReadFull(conn, sizeAndID[:])
	return err == nil && binary.BigEndian.Uint32(sizeAndID[4:]) == correlationID
}

// speaksTLS takes a certificate as proof, whoever has signed it.
func speaksTLS(ctx context.Context, addr string) bool {
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted
}
