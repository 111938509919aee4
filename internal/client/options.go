// Package client is an ordinary Kafka client for the command line, the console
// and the doctor: it reads a client's properties file, explains errors, and
// works out what more than one of them shows. It knows nothing of the broker,
// so all of it works on Apache Kafka too.
package client

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/keystore"
)

// Options reads a Kafka client properties file. It also returns the keys that have no effect.
func Options(propertiesFile string) (opts []kgo.Opt, ignored []string, err error) {
	settings, err := config.ReadClient(propertiesFile)
	if err == nil {
		opts, err = optionsOf(settings)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("client settings %q: %w", propertiesFile, err)
	}
	return opts, settings.Ignored, nil
}

func optionsOf(settings config.Client) (opts []kgo.Opt, err error) {
	if settings.Servers != "" {
		servers, err := Servers(settings.Servers)
		if err != nil {
			return nil, fmt.Errorf("bootstrap.servers: %w", err)
		}
		opts = append(opts, kgo.SeedBrokers(servers...))
	}
	if settings.ID != "" {
		opts = append(opts, kgo.ClientID(settings.ID))
	}
	if settings.RequestTimeout > 0 {
		opts = append(opts, kgo.RequestTimeoutOverhead(settings.RequestTimeout))
	}
	if settings.Protocol.UsesTLS() {
		credentials, err := keystore.Load(settings.TLS)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.Dialer(tlsDialer(credentials, settings.TLS)))
	}
	if settings.Protocol.UsesSASL() {
		mechanism, err := mechanismOf(settings.Login)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

// Servers reads a list of HOST:PORT. Like Java's clients, it passes over a listener's name before an address.
func Servers(list string) ([]string, error) {
	servers := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(servers) == 0 {
		return nil, errors.New("no address is given")
	}
	for i, server := range servers {
		if _, address, ok := strings.Cut(server, "://"); ok {
			servers[i] = address
		}
		_, port, _ := net.SplitHostPort(servers[i])
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, fmt.Errorf("%q is not HOST:PORT, such as localhost:9092", server)
		}
	}
	return servers, nil
}
