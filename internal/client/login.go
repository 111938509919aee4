package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/config"
)

func mechanismOf(login config.ClientLogin) (sasl.Mechanism, error) {
	options := login.Options
	salted := scram.Auth{User: options["username"], Pass: options["password"], IsToken: strings.EqualFold(options["tokenauth"], "true")}
	switch login.Mechanism {
	case "PLAIN":
		return plain.Auth{User: options["username"], Pass: options["password"]}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return salted.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return salted.AsSha512Mechanism(), nil
	case "OAUTHBEARER":
		return oauthMechanism(login)
	}
	client, err := kerberosClient(options)
	if err != nil {
		return nil, fmt.Errorf("logging in with Kerberos: %w", err)
	}
	return kerberos.Auth{Client: client, Service: cmp.Or(options["serviceName"], "kafka")}.AsMechanismWithClose(), nil
}

// kerberosClient takes a keytab, or else the tickets that kinit left.
func kerberosClient(options map[string]string) (*krbclient.Client, error) {
	realms, err := krbconfig.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !has[krbconfig.UnsupportedDirective](err) {
		return nil, Advise(err, "Name the krb5.conf file in the variable KRB5_CONFIG.")
	}
	noFAST := krbclient.DisablePAFXFAST(true) // which Active Directory lacks
	if path := options["keyTab"]; path != "" {
		keys, err := keytab.Load(path)
		if err != nil { // The library's errors quote the keys.
			return nil, fmt.Errorf("%q is not a keytab that can be read", path)
		}
		user, realm, _ := strings.Cut(options["principal"], "@")
		return krbclient.NewWithKeytab(user, cmp.Or(realm, realms.LibDefaults.DefaultRealm), keys, realms, noFAST), nil
	}
	path := cmp.Or(options["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	tickets, err := credentials.LoadCCache(strings.TrimPrefix(path, "FILE:"))
	if err != nil {
		return nil, Advise(err, "Run kinit with a FILE: cache, or set keyTab and principal in sasl.jaas.config.")
	}
	return krbclient.NewFromCCache(tickets, realms, noFAST)
}
