package security

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const kerberosConfig = `[libdefaults]
default_realm = KLAMM.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1

[realms]
KLAMM.TEST = {
  kdc = %s
}
`

const kerberosKDCConfig = `[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = %[1]s

[realms]
KLAMM.TEST = {
  database_name = %[2]s/principals
  key_stash_file = %[2]s/stash
  supported_enctypes = aes256-cts-hmac-sha1-96:normal
}

[logging]
default = FILE:%[2]s/kdc.log
`

// kerberosRealm is an MIT KDC on loopback, with one keytab for all its principals.
type kerberosRealm struct{ config, keytab string }

// kerberosTool finds a program that Debian keeps out of a user's PATH.
func kerberosTool(name string) string {
	path, _ := exec.LookPath(name)
	return cmp.Or(path, "/usr/sbin/"+name)
}

func kerberosStart(t *testing.T) *kerberosRealm {
	addr, dir := broker.FreeAddr(t), t.TempDir()
	realm := &kerberosRealm{writeFile(t, "krb5.conf", fmt.Sprintf(kerberosConfig, addr)), filepath.Join(dir, "keytab")}
	env := []string{
		"KRB5_CONFIG=" + realm.config,
		"KRB5_KDC_PROFILE=" + writeFile(t, "kdc.conf", fmt.Sprintf(kerberosKDCConfig, addr, dir)),
	}
	if _, _, err := runProgram(t, env, "", kerberosTool("kdb5_util"), "create", "-s", "-P", "master"); err != nil {
		t.Fatalf("%v (are krb5-kdc and krb5-admin-server installed?)", err)
	}
	var script string
	for _, name := range []string{"kafka/localhost", "other/localhost", "alice", "ETL/batch.test", "nested/denied.test"} {
		script += fmt.Sprintf("addprinc -randkey %s\nktadd -k %s %[1]s\n", name, realm.keytab)
	}
	if _, _, err := runProgram(t, env, script, kerberosTool("kadmin.local"), "-p", "admin"); err != nil {
		t.Fatal(err)
	}

	kdc := exec.CommandContext(t.Context(), kerberosTool("krb5kdc"), "-n")
	kdc.Env = append(os.Environ(), env...)
	exited, err := broker.StartChild(kdc)
	must.OK(t, err)
	t.Cleanup(func() { t.Log("the KDC has ended:", <-exited) })
	expect.Eventually(t, patience, func(context.Context) error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			log, _ := os.ReadFile(filepath.Join(dir, "kdc.log"))
			return fmt.Errorf("the KDC does not start: %w\n%s", err, log)
		}
		return conn.Close()
	})
	return realm
}

func (r *kerberosRealm) module(principal string) string {
	return fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal="%s@KLAMM.TEST";`,
		r.keytab, principal)
}

func (r *kerberosRealm) settings(l broker.Listener) map[string]string {
	return map[string]string{
		"listener.name." + strings.ToLower(string(l)) + ".gssapi.sasl.jaas.config": r.module("kafka/localhost"),

		"java.security.krb5.conf":                r.config,
		"sasl.kerberos.service.name":             "kafka",
		"sasl.kerberos.principal.to.local.rules": "RULE:[2:$1@$2](nested@.*),RULE:[2:$1-$2](ETL-.*)s/(.*)[.]test/job-$1/L,DEFAULT",
	}
}

// kinit returns the variables by which a program finds the principal's ticket.
func (r *kerberosRealm) kinit(t *testing.T, principal string) []string {
	env := []string{"KRB5_CONFIG=" + r.config, "KRB5CCNAME=FILE:" + filepath.Join(t.TempDir(), "tickets")}
	if _, _, err := runProgram(t, env, "", "kinit", "-k", "-t", r.keytab, principal); err != nil {
		t.Fatalf("%v (is krb5-user installed?)", err)
	}
	return env
}

func (r *kerberosRealm) login(t *testing.T, principal, service string) sasl.Mechanism {
	conf, err := config.Load(r.config)
	must.OK(t, err)
	keys, err := keytab.Load(r.keytab)
	must.OK(t, err)
	kdc := client.NewWithKeytab(principal, "KLAMM.TEST", keys, conf, client.DisablePAFXFAST(true))
	return kerberos.Auth{Client: kdc, Service: service, PersistAfterAuth: true}.AsMechanismWithClose()
}

// testKerberosCommands logs the klamm program in, with a keytab and with a ticket.
func (s *saslSite) testKerberosCommands(t *testing.T) {
	binary, err := broker.KlammBinary(t.Context())
	must.OK(t, err)
	for jaas, env := range map[string][]string{
		s.realm.module("alice"): {"KRB5_CONFIG=" + s.realm.config},
		"":                      s.realm.kinit(t, "alice"),
	} {
		file := writeFile(t, "client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.jaas.config="+jaas)
		if _, _, err := runProgram(t, env, "", binary, "ping", "--timeout", "1m", "-b", s.addr(saslEvery), "--command-config", file); err != nil {
			t.Error(err)
		}
	}
}

func (s *saslSite) testKerberos(t *testing.T) {
	s.testKerberosCommands(t)
	s.wantUser(t, saslEvery, s.realm.login(t, "alice", "kafka"), "alice")
	s.wantUser(t, saslEvery, s.realm.login(t, "ETL/batch.test", "kafka"), "job-etl-batch")
	_ = s.wantRefusal(t, saslEvery, "a ticket for another service", s.realm.login(t, "alice", "other"))
	client := s.client(t, saslEvery, s.realm.login(t, "nested/denied.test", "kafka"))
	if err := client.Ping(t.Context()); err == nil {
		t.Error("a principal that the rules leave with an @ has logged in")
	}
}
