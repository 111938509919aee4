package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Client is what a Kafka client's properties file says about connecting.
type Client struct {
	Servers        string
	ID             string
	RequestTimeout time.Duration // 0 if not given
	Protocol       Protocol
	TLS            TLS
	Login          ClientLogin
	Ignored        []string // keys that have no effect
}

// ClientLogin says how a client logs in with SASL.
type ClientLogin struct {
	Mechanism string
	Options   map[string]string // under the names that JAAS gives them
	TokenURL  string
	TokenTLS  TLS
}

// unread holds the keys of a file that nothing has asked for yet.
type unread map[string]string

// take returns the first of the keys that is there, or else the first key with no value.
func (u unread) take(keys ...string) Given {
	given := Given{Key: keys[0]}
	for _, key := range slices.Backward(keys) {
		if value, ok := u[key]; ok {
			given = Given{key, value}
		}
		delete(u, key)
	}
	return given
}

// ReadClient reads a file for Kafka's Java clients. It also knows librdkafka's
// names for a user, a password and an authority.
func ReadClient(file string) (c Client, err error) {
	values, err := readProperties(file)
	if err != nil {
		return c, err
	}
	u := unread(values)
	c.Servers, c.ID = u.take("bootstrap.servers").Value, u.take("client.id").Value
	if timeout := u.take("request.timeout.ms"); timeout.Value != "" {
		millis, err := strconv.ParseInt(timeout.Value, 10, 32)
		if err != nil || millis < 100 || millis > 900_000 {
			return c, timeout.Refuse("%q is not a number from 100 to 900000", timeout.Value)
		}
		c.RequestTimeout = time.Duration(millis) * time.Millisecond
	}
	protocol := u.take("security.protocol")
	c.Protocol = Protocol(strings.ToUpper(cmp.Or(protocol.Value, plaintext)))
	if !slices.Contains(protocolNames, string(c.Protocol)) {
		return c, protocol.Refuse("%q is not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", protocol.Value)
	}
	if c.Protocol.UsesTLS() {
		c.TLS = u.tls()
	}
	if c.Protocol.UsesSASL() {
		if c.Login, err = u.login(); err != nil {
			return c, err
		}
	}
	c.Ignored = u.names()
	return c, nil
}

// names hides what is no setting's name: a line that lost its backslash may be a secret.
func (u unread) names() []string {
	names := slices.Sorted(maps.Keys(u))
	for i, name := range names {
		dotted := strings.Contains(name, ".") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
		if !dotted && name != "acks" && name != "retries" {
			names[i] = "a line that is no setting"
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (u unread) tls() TLS {
	get := func(name string) Given { return u.take("ssl." + name) }
	algorithm, isSet := u["ssl.endpoint.identification.algorithm"]
	get("endpoint.identification.algorithm")
	t := TLS{
		Keys: Store{get("keystore.type"), get("keystore.location"), get("keystore.password"), get("keystore.certificate.chain")},
		Trust: Store{get("truststore.type"), u.take("ssl.truststore.location", "ssl.ca.location"),
			get("truststore.password"), get("truststore.certificates")},
		Key: get("keystore.key"), KeyPassword: get("key.password"),
		CheckHostName: !isSet || algorithm != "" && !strings.EqualFold(algorithm, "none"),
	}
	if t.Trust.Location.Key == "ssl.ca.location" {
		t.Trust.Type.Value = "PEM"
	}
	enabled, newest := get("enabled.protocols").Value, get("protocol").Value
	t.TLS13 = strings.Contains(enabled, "TLSv1.3") || enabled == "" && !strings.EqualFold(newest, "TLSv1.2")
	t.TLS12 = strings.Contains(enabled, "TLSv1.2") || enabled == "" || !t.TLS13
	return t
}

// loginKeys are the settings that stand for options of a login module.
var loginKeys = map[string][]string{
	"username":     {"sasl.username"},
	"password":     {"sasl.password"},
	"serviceName":  {"sasl.kerberos.service.name"},
	"clientId":     {"sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"},
	"clientSecret": {"sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"},
	"scope":        {"sasl.oauthbearer.scope"},
}

func (u unread) login() (ClientLogin, error) {
	mechanism, jaas := u.take("sasl.mechanism", "sasl.mechanisms"), u.take(jaasKey)
	l := ClientLogin{Mechanism: strings.ToUpper(cmp.Or(mechanism.Value, GSSAPI)), Options: map[string]string{}}
	if jaas.Value != "" {
		module, err := parseJAASModule(jaas.Value)
		if err != nil {
			return l, jaas.Refuse("%w; a value goes on after a backslash at the end of a line", err)
		}
		l.Options = module.options
	}
	for option, keys := range loginKeys {
		l.Options[option] = cmp.Or(u.take(keys...).Value, l.Options[option])
	}
	switch l.Mechanism {
	case Plain, ScramSHA256, ScramSHA512:
		if l.Options["username"] == "" || l.Options["password"] == "" {
			return l, jaas.Refuse(`%s needs a login module with username="..." password="..."`, l.Mechanism)
		}
	case OAuthBearer:
		l.TokenURL, l.TokenTLS = u.take(tokenEndpointKey).Value, unread(maps.Clone(l.Options)).tls()
		maps.DeleteFunc(u, func(key, class string) bool {
			return key == "sasl.login.callback.handler.class" && strings.HasPrefix(class, "org.apache.kafka.")
		})
	case GSSAPI:
		if mechanism.Value == "" && l.Options["username"] != "" {
			return l, errors.New("sasl.mechanism is not set, and a user with a password needs PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
		}
	default:
		return l, fmt.Errorf("%s: %q is not PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI", mechanism.Key, mechanism.Value)
	}
	return l, nil
}
