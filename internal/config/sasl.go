package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	GSSAPI      = "GSSAPI"
)

var moduleClasses = map[string]string{
	Plain:       kafkaSecurity + "plain.PlainLoginModule",
	ScramSHA256: kafkaSecurity + "scram.ScramLoginModule",
	ScramSHA512: kafkaSecurity + "scram.ScramLoginModule",
	OAuthBearer: bearerPackage + "OAuthBearerLoginModule",
	GSSAPI:      "com.sun.security.auth.module.Krb5LoginModule",
}

// SASL is how clients log in on one listener.
type SASL struct {
	Mechanisms      []SASLMechanism
	MaxReceiveBytes int
	FailureDelay    time.Duration
}

// SASLMechanism is an enabled mechanism, with what it needs.
type SASLMechanism struct {
	Name       string
	MaxSession time.Duration     // 0 for no limit
	Passwords  map[string]string // for PLAIN, by user
	Tokens     *TokenRules       // for OAUTHBEARER
	Kerberos   *Kerberos         // for GSSAPI
}

// SASLCredentials is how a node logs in to another.
type SASLCredentials struct {
	Mechanism      string
	User, Password string       // for PLAIN and SCRAM
	Token          *TokenSource // for OAUTHBEARER
	Kerberos       *Kerberos    // for GSSAPI
}

// Kerberos is a node's identity in its realm.
type Kerberos struct {
	Keytab      string
	Principal   string // "*" accepts tickets for any in the keytab
	ServiceName string // "" for the first part of Principal
	ConfigFile  string // "" for the system's
	Rules       []string
}

// Mechanisms returns the SASL mechanisms that a listener enables.
func (n *Node) Mechanisms(listener string) []string {
	if !n.Protocol(listener).UsesSASL() {
		return nil
	}
	enabled, _ := n.layers().forListener(listener, "", mechanismsKey)
	return enabled.items
}

// SASL returns the settings of a listener that uses SASL. It may read the JAAS file.
func (n *Node) SASL(listener string) (*SASL, error) {
	enabled, key := n.layers().forListener(listener, "", mechanismsKey)
	if len(enabled.items) == 0 {
		return nil, n.refuse(key, "must name a mechanism, since the listener %s uses SASL", listener)
	}
	size, _ := n.layers().forListener(listener, "", "sasl.server.max.receive.size")
	settings := &SASL{MaxReceiveBytes: size.int(), FailureDelay: n.get("connection.failed.authentication.delay.ms").millis()}
	for _, name := range enabled.items {
		scope, err := n.saslScope(listener, name)
		if err != nil {
			return nil, err
		}
		m := SASLMechanism{Name: name, MaxSession: max(scope.get("connections.max.reauth.ms").millis(), 0)}
		switch name {
		case Plain:
			m.Passwords, err = scope.passwords()
		case OAuthBearer:
			m.Tokens, err = scope.tokenRules()
		case GSSAPI:
			m.Kerberos, err = scope.kerberos()
		}
		if err != nil {
			return nil, fmt.Errorf("%s, which %s enables, %w", name, key, err)
		}
		settings.Mechanisms = append(settings.Mechanisms, m)
	}
	return settings, nil
}

// SASLCredentials returns how to log in to that listener of controllers or of brokers.
func (n *Node) SASLCredentials(listener string, controller bool) (*SASLCredentials, error) {
	key := "sasl.mechanism.inter.broker.protocol"
	if controller {
		key = "sasl.mechanism.controller.protocol"
	}
	c := &SASLCredentials{Mechanism: n.get(key).text}
	if enabled, _ := n.layers().forListener(listener, "", mechanismsKey); len(enabled.items) > 0 && !slices.Contains(enabled.items, c.Mechanism) {
		if !n.has(key) {
			c.Mechanism = enabled.items[0]
		} else if n.listener(listener) != nil {
			return nil, n.refuse(key, "the listener %s enables only %s", listener, enabled.text)
		}
	}
	scope, err := n.saslScope(listener, c.Mechanism)
	if err != nil {
		return nil, err
	}
	switch c.Mechanism {
	case OAuthBearer:
		c.Token, err = scope.tokenSource()
	case GSSAPI:
		c.Kerberos, err = scope.kerberos()
	default:
		if c.User, c.Password = scope.options["username"], scope.options["password"]; c.User == "" || c.Password == "" {
			err = scope.lacks("the options username and password")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s, by which this node logs in to others (%s), %w", c.Mechanism, key, err)
	}
	return c, nil
}

// saslScope holds the settings of one mechanism on one listener.
type saslScope struct {
	node                *Node
	listener, mechanism string
	options             map[string]string // of its login module
}

func (n *Node) saslScope(listener, mechanism string) (*saslScope, error) {
	s := &saslScope{node: n, listener: listener, mechanism: mechanism, options: map[string]string{}}
	modules, err := s.modules()
	if err != nil {
		return nil, err
	}
	// The first module to give an option wins. As in Kafka, PLAIN takes its users
	// only from its own class, while the others also take a name and password from it.
	for _, anyClass := range []bool{true, false} {
		for _, module := range slices.Backward(modules) {
			if module.class == moduleClasses[mechanism] || anyClass && mechanism != Plain {
				maps.Copy(s.options, module.options)
			}
		}
	}
	return s, nil
}

func (s *saslScope) inlineKey() string { return overrideKey(s.listener+"."+s.mechanism, jaasKey) }

func (s *saslScope) modules() (modules []loginModule, err error) {
	key := s.inlineKey()
	if inline, _ := s.node.layers().given(key); inline.text != "" {
		modules = make([]loginModule, 1)
		modules[0], err = parseJAASModule(inline.text)
	} else if key = jaasFileKey; s.node.has(key) {
		modules, err = readJAASFile(s.node.get(key).text, s.listener)
	}
	for _, module := range modules {
		if err == nil && !slices.Contains(slices.Collect(maps.Values(moduleClasses)), module.class) {
			err = fmt.Errorf("%s, such as the login module %q", noPlugins, module.class)
		}
	}
	if err != nil {
		return nil, s.node.refuse(key, "%w", err)
	}
	return modules, nil
}

// readJAASFile returns the modules of the section that Kafka takes for a listener.
func readJAASFile(path, listener string) ([]loginModule, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return nil, err
	}
	sections, err := parseJAASFile(text)
	if err != nil {
		return nil, err
	}
	modules, ok := sections[strings.ToLower(listener)+".KafkaServer"]
	if !ok {
		modules = sections["KafkaServer"]
	}
	for _, module := range modules {
		for option, value := range module.options {
			if _, rest, _ := strings.Cut(value, "${"); strings.Contains(rest, "}") {
				return nil, fmt.Errorf("the option %q refers to a Java system property, which Klamm does not have", option)
			}
		}
	}
	return modules, nil
}

func (s *saslScope) get(name string) value {
	v, _ := s.node.layers().forListener(s.listener, s.mechanism, name)
	return v
}

func (s *saslScope) lacks(what string) error {
	return fmt.Errorf("needs %s, in %s or in a JAAS file's KafkaServer section", what, s.inlineKey())
}

func (s *saslScope) passwords() (map[string]string, error) {
	passwords := map[string]string{}
	for option, password := range s.options {
		if user, ok := strings.CutPrefix(option, "user_"); ok {
			passwords[user] = password
		}
	}
	if len(s.options) == 0 {
		return nil, s.lacks(`a PlainLoginModule with options user_NAME="PASSWORD"`)
	}
	return passwords, nil
}

func (s *saslScope) kerberos() (*Kerberos, error) {
	k := &Kerberos{
		Keytab: strings.TrimPrefix(s.options["keyTab"], "file:"), Principal: s.options["principal"], ServiceName: s.options["serviceName"],
		ConfigFile: s.node.get(krb5FileKey).text, Rules: s.get("sasl.kerberos.principal.to.local.rules").items,
	}
	if k.Keytab == "" || k.Principal == "" {
		return nil, s.lacks("a Krb5LoginModule with the options keyTab and principal")
	}
	if name := s.get("sasl.kerberos.service.name").text; name != "" {
		if k.ServiceName != "" && k.ServiceName != name {
			return nil, errors.New("has a JAAS option serviceName that differs from sasl.kerberos.service.name")
		}
		k.ServiceName = name
	}
	return k, nil
}
