package servertest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/seed"
)

// brokerUser is whom brokers log in to each other as.
const brokerUser = "klamm-broker"

// An Option changes what [Start] starts. The zero value changes nothing.
type Option struct{ apply func(*plan) error }

type plan struct {
	brokers  int
	topics   []string
	settings map[string]string
	users    map[string]string // passwords by name
	identity *identity         // nil without TLS
	seed     *seed.Seed
}

func newPlan() *plan {
	return &plan{brokers: 1, settings: map[string]string{}, users: map[string]string{}}
}

// Brokers makes a cluster of n. Topics then have as many replicas by default, up to 3.
func Brokers(n int) Option {
	return Option{func(p *plan) error {
		if p.brokers = n; n < 1 {
			return fmt.Errorf("cannot run %d brokers", n)
		}
		return nil
	}}
}

// Topic creates a topic. [Seed] can also give it settings and records.
func Topic(name string, partitions int) Option {
	return Option{func(p *plan) error {
		p.topics = append(p.topics, name+":"+strconv.Itoa(partitions))
		return metadata.CheckTopicName(name)
	}}
}

// Settings adds keys and values of a server.properties file, for every broker. They
// beat what other options set. The data folder cannot be changed.
func Settings(settings map[string]string) Option {
	return Option{func(p *plan) error {
		for _, key := range []string{"log.dirs", "log.dir", "metadata.log.dir", "dev.mode"} {
			if _, given := settings[key]; given {
				return fmt.Errorf("%s cannot be set here; package server takes any setting", key)
			}
		}
		maps.Copy(p.settings, settings)
		return nil
	}}
}

// User adds a user, and makes clients log in, with PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
func User(name, password string) Option {
	return Option{func(p *plan) error {
		odd := func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) }
		switch {
		case name == "" || password == "":
			return errors.New("a user needs a name and a password")
		case name == brokerUser:
			return fmt.Errorf("the user name %q is the brokers' own", name)
		case strings.ContainsFunc(name+password, odd):
			return fmt.Errorf("the name or password of user %q has a double quote, a backslash or a control character", name)
		}
		p.users[name] = password
		return nil
	}}
}

// TLS makes the brokers serve TLS, with a new certificate that [Cluster.TLSConfig] trusts.
func TLS() Option {
	return Option{func(p *plan) (err error) {
		p.identity, err = newIdentity()
		return err
	}}
}

// Seed applies the text of a seed file: topics, configs, records, users and ACLs in YAML.
func Seed(yaml string) Option {
	return Option{func(p *plan) (err error) {
		if p.seed != nil {
			return errors.New("there can be only one seed")
		}
		p.seed, err = seed.Parse("seed", []byte(yaml))
		return err
	}}
}

func (p *plan) allSettings(dir string) map[string]string {
	protocol := "PLAINTEXT"
	all := map[string]string{"dev.mode": "true", "dev.disposable": "true", "log.dirs": dir}
	if p.brokers > 1 {
		all["default.replication.factor"] = strconv.Itoa(min(p.brokers, 3))
	}
	if p.identity != nil {
		protocol = "SSL"
		maps.Copy(all, p.identity.settings)
	}
	if len(p.users) > 0 {
		protocol = "SASL_" + protocol
		maps.Copy(all, p.loginSettings(protocol))
	}
	all["listeners"] = protocol + "://127.0.0.1:0"
	maps.Copy(all, p.settings)

	// These two are lists, to which both sides add.
	all["create.topics"] = strings.Join(append(p.topics, p.settings["create.topics"]), ",")
	if len(p.users) > 0 {
		all["super.users"] = strings.TrimSuffix("User:"+brokerUser+";"+p.settings["super.users"], ";")
	}
	return all
}

func (p *plan) loginSettings(listener string) map[string]string {
	secret := rand.Text()
	plain := fmt.Sprintf(`org.apache.kafka.common.security.plain.PlainLoginModule required username="%s" password="%s" "user_%[1]s"="%[2]s"`, brokerUser, secret)
	var scram []string
	for _, name := range slices.Sorted(maps.Keys(p.users)) {
		plain += fmt.Sprintf(` "user_%s"="%s"`, name, p.users[name])
		scram = append(scram, fmt.Sprintf(`SCRAM-SHA-256=[name="%s",password="%s"],SCRAM-SHA-512=[name="%[1]s",password="%[2]s"]`, name, p.users[name]))
	}
	return map[string]string{
		"sasl.enabled.mechanisms":              "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"sasl.mechanism.inter.broker.protocol": "PLAIN",
		"create.users":                         strings.Join(scram, ","),

		"listener.name." + strings.ToLower(listener) + ".plain.sasl.jaas.config": plain + ";",
	}
}
