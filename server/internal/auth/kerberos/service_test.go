package kerberos

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/must"
)

const aes = etypeID.AES256_CTS_HMAC_SHA1_96

func newKeytab(tb testing.TB, password string) *keytab.Keytab {
	keys := keytab.New()
	for _, name := range []string{"kafka/host", "web/host"} {
		if err := keys.AddEntry(name, "HOME", password, time.Unix(1, 0), 1, aes); err != nil {
			tb.Fatal(err)
		}
	}
	return keys
}

func settingsFor(tb testing.TB, keys []byte) *config.Kerberos {
	dir := tb.TempDir()
	s := &config.Kerberos{Keytab: filepath.Join(dir, "keytab"), ConfigFile: filepath.Join(dir, "krb5.conf"), Principal: "kafka/host", Rules: []string{"DEFAULT"}}
	if err := errors.Join(os.WriteFile(s.Keytab, keys, 0o600), os.WriteFile(s.ConfigFile, []byte("\ufeff[libdefaults]\r\ndefault_realm = HOME\r\n"), 0o600)); err != nil {
		tb.Fatal(err)
	}
	return s
}

// issue plays the KDC for alice, with a ticket that lasts an hour.
func issue(tb testing.TB, keys *keytab.Keytab, realm, service string) *ticket {
	now, t := time.Now().UTC(), new(ticket)
	var err error
	if t.Ticket, t.key, err = messages.NewTicket(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, "alice"), realm,
		types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, service), "HOME", types.NewKrbFlags(), keys, aes, 1, now, now, now.Add(time.Hour), now); err != nil {
		tb.Fatal(err)
	}
	return t
}

func request(tb testing.TB, t *ticket, name string) (initiation, []byte) {
	session, token, err := initiate(t, name, "HOME")
	if err != nil {
		tb.Fatal(err)
	}
	return session.(initiation), token
}

func TestALoginEndsWithTheClientsSignature(t *testing.T) {
	keys := newKeytab(t, "key")
	service := must.OrPanic(NewService(settingsFor(t, must.OrPanic(keys.Marshal())), new(Replays)))
	for _, c := range []struct {
		change func(offer, choice []byte) []byte
		user   string
	}{
		{func(_, choice []byte) []byte { return choice }, "alice"},
		{func(_, choice []byte) []byte { // rotated by the checksum's length
			choice[7] = 12
			return slices.Concat(choice[:gssapi.HdrLen], choice[len(choice)-12:], []byte(noLayer))
		}, "alice"},
		{func(_, choice []byte) []byte { choice[len(choice)-1]++; return choice }, ""},
		{func(offer, _ []byte) []byte { return offer }, ""},
	} {
		client, token := request(t, issue(t, keys, "HOME", "kafka/host"), "alice")
		acceptance := service.Accept()
		offer, user, err := acceptance.Step(token)
		done, choice, clientErr := client.Challenge(offer)
		if user != "" || !done || errors.Join(err, clientErr) != nil {
			t.Fatalf("got %q, %v, %v", user, err, clientErr)
		}
		if _, user, err = acceptance.Step(c.change(offer, choice)); user != c.user || (err == nil) != (user != "") {
			t.Errorf("got %q, %v; want %q", user, err, c.user)
		}
	}
}

func TestABadTicketIsRefusedWithItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := newKeytab(t, "key")
		service := must.OrPanic(NewService(settingsFor(t, must.OrPanic(keys.Marshal())), new(Replays)))
		token := func(ticket *ticket, name string) []byte { _, token := request(t, ticket, name); return token }
		want := func(token []byte, cause string) {
			t.Helper()
			if _, _, err := service.Accept().Step(token); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
		}
		good := issue(t, keys, "HOME", "kafka/host")
		first, held := token(good, "alice"), token(good, "alice")
		want(first, "")
		want(first, "was used before")
		want(token(good, "root"), "does not belong to the ticket")
		want(token(issue(t, keys, "AWAY", "kafka/host"), "alice"), `applies to "alice@AWAY"`) // whatever realm the client claims
		want(token(issue(t, keys, "HOME", "web/host"), "alice"), `is for "web/host@HOME"`)
		want(token(issue(t, newKeytab(t, "forged"), "HOME", "kafka/host"), "alice"), "the ticket:")
		short := *good
		short.EncPart.Cipher = []byte{1}
		want(token(&short, "alice"), "malformed")
		want([]byte("text"), "not a Kerberos token")
		time.Sleep(6 * time.Minute)
		want(held, "off this node's clock")
		time.Sleep(time.Hour)
		want(token(good, "alice"), "expired")
	})
}

func TestALoginCannotBeRepeatedOnAnotherListener(t *testing.T) {
	keys := newKeytab(t, "key")
	settings, replays := settingsFor(t, must.OrPanic(keys.Marshal())), new(Replays)
	_, token := request(t, issue(t, keys, "HOME", "kafka/host"), "alice")
	_, _, first := must.OrPanic(NewService(settings, replays)).Accept().Step(token)
	_, _, second := must.OrPanic(NewService(settings, replays)).Accept().Step(token)
	if first != nil || second == nil || !strings.Contains(second.Error(), "was used before") {
		t.Errorf("got %v, and then %v", first, second)
	}
}

func TestABadKeytabStopsTheStartAndIsNotQuoted(t *testing.T) {
	keys := must.OrPanic(newKeytab(t, "key").Marshal())
	stranger := settingsFor(t, keys)
	stranger.Principal = "kafka/elsewhere@HOME"
	for cause, settings := range map[string]*config.Kerberos{
		`only for ["kafka/host@HOME" "web/host@HOME"]`: stranger,
		"is not a keytab": settingsFor(t, keys[:len(keys)-5]),
	} {
		if _, err := NewService(settings, new(Replays)); err == nil || !strings.HasSuffix(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzAcceptance(f *testing.F) {
	keys := newKeytab(f, "key")
	service := must.OrPanic(NewService(settingsFor(f, must.OrPanic(keys.Marshal())), new(Replays)))
	client, token := request(f, issue(f, keys, "HOME", "kafka/host"), "alice")
	f.Add(token)
	f.Add(must.OrPanic(acceptor.signNoLayer(client.key, 1)))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, a := range []*Acceptance{service.Accept(), {service: service, user: "alice", key: client.key, offered: true}} {
			if _, user, _ := a.Step(message); user != "" {
				t.Fatal("no key was needed")
			}
		}
		_, _, _ = client.Challenge(message)
	})
}
