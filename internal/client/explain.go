package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// explained is an error with the next step to take.
type explained struct {
	cause  error
	advice string
}

func (e *explained) Error() string { return e.cause.Error() + "\n" + e.advice }
func (e *explained) Unwrap() error { return e.cause }

// Advise adds a line that says what to do next, which Explain then leaves alone.
func Advise(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &explained{err, fmt.Sprintf(format, args...)}
}

// Explain adds a line that says what to do next, if it knows of one.
func Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done || err == nil {
		return err
	}
	advice := connectionAdvice(err)
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		advice = refusalAdvice[refusal]
	}
	if advice == "" {
		return err
	}
	return &explained{err, advice}
}

// ExplainAdvertised is for an error that follows an answer from the bootstrap
// server. A connection that fails then was to an address that a broker gave.
func ExplainAdvertised(err error) error {
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" && !has[*explained](err) {
		return Advise(err, "The cluster gave this address. That broker is down, or its advertised.listeners names an address that cannot be reached from here.")
	}
	return err
}

// ExplainLostAnswer is for an error that follows an answer from an advertised address.
// TLS and the login have worked by then, so the client's guess at them would mislead.
func ExplainLostAnswer(err error) error {
	if !has[*kgo.ErrFirstReadEOF](err) || has[*explained](err) {
		return err
	}
	guess, _ := errors.AsType[*kgo.ErrFirstReadEOF](err)
	text := strings.ReplaceAll(err.Error(), guess.Error(), "the connection closed before the broker answered")
	return Advise(errors.New(text), "%s", maybeDone)
}

// Refusal puts the broker's own message in the place of its code's general description.
func Refusal(err error, message string) error {
	code, ok := errors.AsType[*kerr.Error](err)
	if !ok || message == "" {
		return err
	}
	return &refusal{code, message}
}

// RefusalOf is Refusal for the fields of an answer. It is nil for code 0.
func RefusalOf(code int16, message *string) error {
	if message == nil {
		return kerr.ErrorForCode(code)
	}
	return Refusal(kerr.ErrorForCode(code), *message)
}

type refusal struct {
	code    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.code.Message + ": " + r.message }
func (r *refusal) Unwrap() error { return r.code }

const (
	seeTopics  = "See `klamm topic list`, or make it with `klamm topic create`."
	seeHealth  = "A broker may be down: see `klamm cluster health`."
	maybeDone  = "A change may have been made all the same, so look before you try again. " + seeHealth
	stopGroup  = "The group has running members. Stop them first; `klamm group describe` lists them."
	checkLogin = "Check sasl.mechanism, and the user and password in sasl.jaas.config, in the --command-config file."
	needsTLS   = "If the port expects TLS, give --command-config a file with security.protocol=SSL or SASL_SSL."
	notTLS     = "The port does not seem to speak TLS. Use security.protocol=PLAINTEXT or SASL_PLAINTEXT, or another port."
	needsLogin = "If the port expects a login, give --command-config a file with security.protocol=SASL_PLAINTEXT or SASL_SSL, sasl.mechanism and sasl.jaas.config."
	lacksACL   = "The user lacks an ACL on the %s. An administrator can add one: `klamm acl add --principal User:NAME %s --operation OPERATION`."
)

var refusalAdvice = map[*kerr.Error]string{
	kerr.UnknownTopicOrPartition:            seeTopics,
	kerr.UnknownTopicID:                     seeTopics,
	kerr.TopicAlreadyExists:                 "Add --if-not-exists to accept that.",
	kerr.InvalidTopicException:              "A topic's name has up to 249 ASCII letters, digits, dots, underscores and hyphens. Clients cannot write to internal topics.",
	kerr.InvalidReplicationFactor:           "A partition has at most one replica on each broker: `klamm cluster health` lists them.",
	kerr.GroupIDNotFound:                    "See `klamm group list`.",
	kerr.TransactionalIDNotFound:            "See `klamm txn list --all`.",
	kerr.NonEmptyGroup:                      stopGroup,
	kerr.UnknownMemberID:                    stopGroup,
	kerr.LeaderNotAvailable:                 seeHealth,
	kerr.CoordinatorNotAvailable:            seeHealth,
	kerr.NotEnoughReplicas:                  seeHealth,
	kerr.NotEnoughReplicasAfterAppend:       seeHealth,
	kerr.RequestTimedOut:                    maybeDone,
	kerr.MessageTooLarge:                    "Raise the limit with `klamm config set --topic NAME max.message.bytes=BYTES`.",
	kerr.InvalidConfig:                      "`klamm config get --all` lists the settings of a --topic, --group or --broker.",
	kerr.SaslAuthenticationFailed:           checkLogin,
	kerr.UnsupportedSaslMechanism:           "Set sasl.mechanism, in the --command-config file, to one of the listener's sasl.enabled.mechanisms.",
	kerr.IllegalSaslState:                   "This port takes no login. Use security.protocol=PLAINTEXT or SSL, or another port.",
	kerr.SecurityDisabled:                   "Start the broker with authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer to use ACLs.",
	kerr.TopicAuthorizationFailed:           fmt.Sprintf(lacksACL, "topic", "--topic TOPIC"),
	kerr.GroupAuthorizationFailed:           fmt.Sprintf(lacksACL, "group", "--group GROUP"),
	kerr.ClusterAuthorizationFailed:         fmt.Sprintf(lacksACL, "cluster", "--cluster"),
	kerr.TransactionalIDAuthorizationFailed: fmt.Sprintf(lacksACL, "transactional id", "--transactional-id ID"),
}

func has[E error](err error) bool {
	found, ok := errors.AsType[E](err)
	return ok && error(found) != nil
}

// connectionAdvice goes by the text where the libraries export no error.
func connectionAdvice(err error) string {
	text := err.Error()
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case has[x509.UnknownAuthorityError](err):
		return "Set ssl.truststore.location, in the --command-config file, to the authority that signed the broker's certificate."
	case has[x509.HostnameError](err), has[x509.CertificateInvalidError](err):
		return ""
	case has[tls.RecordHeaderError](err), strings.Contains(text, "immediately after a dial"):
		return notTLS
	case operation != nil && operation.Op == "remote error":
		return "The broker refused the TLS handshake. If it wants a client certificate, set ssl.keystore.location to one that it trusts."
	case operation != nil && operation.Op == "dial":
		return "Is a broker running there? Start one with `klamm serve`, or name another with -b HOST:PORT."
	case strings.Contains(text, "'HTTP' in ascii"):
		return "That port speaks HTTP. Name the broker's Kafka port with -b HOST:PORT."
	case strings.Contains(text, "tls alert"):
		return needsTLS
	case strings.Contains(text, "is SASL missing"):
		return needsLogin
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), has[*kgo.ErrFirstReadEOF](err):
		return "The broker closed the connection. " + needsTLS + " Check too that security.protocol matches the listener's."
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, kgo.ErrRecordTimeout):
		return "No answer came in time. Check that the address is a Kafka port, and see `klamm cluster health`."
	}
	return ""
}
