// Package kerberos is both sides of SASL's GSSAPI mechanism (RFC 4752), with keys from
// a keytab. As in Kafka, it proves who the client is and protects no later traffic.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	krb5conf "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/klamm-broker/klamm/internal/config"
)

const (
	systemConfig = "/etc/krb5.conf"
	maxFileBytes = 4 << 20
	anyPrincipal = "*"
)

// identity is a node's principal, and the files that go with it.
type identity struct {
	name, realm string
	keytabFile  string
	config      *krb5conf.Config
}

func newIdentity(settings *config.Kerberos) (*identity, error) {
	conf, err := readConfig(settings.ConfigFile)
	if err != nil {
		return nil, err
	}
	name, realm, _ := strings.Cut(settings.Principal, "@")
	id := &identity{name: name, realm: cmp.Or(realm, conf.LibDefaults.DefaultRealm), keytabFile: settings.Keytab, config: conf}
	keys, err := id.keys()
	if err != nil {
		return nil, err
	}
	var held []string
	for _, entry := range keys.Entries {
		if id.is(entry.Principal.Components, entry.Principal.Realm) {
			conf.LibDefaults.DefaultRealm = cmp.Or(conf.LibDefaults.DefaultRealm, entry.Principal.Realm)
			return id, nil
		}
		held = append(held, entry.Principal.String())
	}
	return nil, fmt.Errorf("the keytab %q has no key for %q, only for %q", id.keytabFile, name+"@"+id.realm, slices.Compact(held))
}

func (id *identity) is(parts []string, realm string) bool {
	return id.name == anyPrincipal || strings.Join(parts, "/") == id.name && realm == id.realm
}

// keys reads the file each time, so that new keys need no restart.
func (id *identity) keys() (*keytab.Keytab, error) {
	data, err := readFile(id.keytabFile)
	if err != nil {
		return nil, fmt.Errorf("keytab: %w", err)
	}
	keys := keytab.New()
	if guarded(func() error { return keys.Unmarshal(data) }) != nil { // The library's errors quote the keys.
		return nil, fmt.Errorf("%q is not a keytab", id.keytabFile)
	}
	return keys, nil
}

// readConfig does without the system's file, which only a node that dials needs.
func readConfig(path string) (conf *krb5conf.Config, err error) {
	file := cmp.Or(path, systemConfig)
	data, err := readFile(file)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return krb5conf.New(), nil
	} else if err != nil {
		return nil, fmt.Errorf("the Kerberos configuration: %w", err)
	}
	err = guarded(func() (err error) {
		conf, err = krb5conf.NewFromString(strings.TrimPrefix(string(data), "\ufeff"))
		return err
	})
	if _, obsolete := errors.AsType[krb5conf.UnsupportedDirective](err); err != nil && !obsolete {
		return nil, fmt.Errorf("the Kerberos configuration %q: %w", file, err)
	}
	return conf, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%q is over the limit of %d bytes", path, maxFileBytes)
	}
	return data, err
}

// guarded is for calls into gokrb5, which indexes past the end of some short inputs.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed Kerberos data: %v", cause)
		}
	}()
	return call()
}
