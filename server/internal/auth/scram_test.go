package auth

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	saslscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

func TestAScramProofCountsOnlyForItsOwnExchange(t *testing.T) {
	const bare = "n=a=2Cb=3Dc,r=mine,other=ignored"
	server, client := newServer(t, 0), scram{hash: sha256.New}
	salted, err := pbkdf2.Key(sha256.New, password, []byte("salt"), usualIterations, sha256.Size)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		final, padding string
		good           bool
	}{
		{"c=biws,r=NONCE", "", true},
		{"c=biws,r=mineNONCE", "", true}, // librdkafka before 2.6.1
		{"c=biws,r=elseNONCE", "", false},
		{"c=biws,r=mine", "", false},
		{"c=eSws,r=NONCE", "", false},
		{"c=biws,r=NONCE", "x", false},
	} {
		step := server.mechanisms[config.ScramSHA256].begin()
		challenge, _, err := step(t.Context(), []byte("n,,"+bare))
		if err != nil {
			t.Fatal(err)
		}
		nonce, _, _ := strings.Cut(string(challenge[len("r="):]), ",")
		final, key := strings.Replace(c.final, "NONCE", nonce, 1), client.mac(salted, "Client Key")
		subtle.XORBytes(key, key, client.mac(client.digest(key), bare+","+string(challenge)+","+final))
		_, who, err := step(t.Context(), base64.StdEncoding.AppendEncode([]byte(final+",p="), append(key, c.padding...)))
		if (err == nil) != c.good || c.good && who.principal != "User:"+oddName {
			t.Errorf("%+v: got %v, %v", c, who, err)
		}
	}
}

func TestAnUnknownScramUserGetsASteadySaltOfItsOwn(t *testing.T) {
	salt := func(name string) string {
		challenge, _, err := newServer(t, 0).mechanisms[config.ScramSHA256].begin()(t.Context(), []byte("n,,n="+name+",r=x"))
		if err != nil || !strings.HasSuffix(string(challenge), ",i=4096") {
			t.Fatalf("got %q, %v", challenge, err)
		}
		return strings.Split(string(challenge), ",")[1]
	}
	if first, again, other := salt("nobody"), salt("nobody"), salt("other"); first != again || first == other {
		t.Errorf("got %s, then %s, and %s for another", first, again, other)
	}
}

func TestAnUnknownScramUsersSaltLooksLikeARealOne(t *testing.T) {
	server := newServer(t, 0)
	decoy := func(i int) []byte {
		challenge, _, err := server.mechanisms[config.ScramSHA256].begin()(t.Context(), fmt.Appendf(nil, "n,,n=nobody%d,r=x", i))
		if err != nil {
			t.Fatal(err)
		}
		salt, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.Split(string(challenge), ",")[1], "s="))
		if err != nil {
			t.Fatal(err)
		}
		return salt
	}
	for kind, salt := range map[string]func(int) []byte{"decoy": decoy, "real": func(int) []byte { return metadata.NewScramSalt() }} {
		widest := 0
		for i := range 100 {
			text := string(salt(i))
			n, ok := new(big.Int).SetString(text, 36)
			if !ok || n.Text(36) != text {
				t.Fatalf("the %s salt %q is not in base 36", kind, text)
			}
			widest = max(widest, n.BitLen())
		}
		if widest != 130 {
			t.Errorf("%s salts have up to %d bits", kind, widest)
		}
	}
}

func TestADelegationTokenLogsItsOwnerInUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := metadata.Token{ID: "id", Owner: "User:carol", ExpiresAt: time.Now().Add(time.Minute).UnixMilli(), MaxAt: time.Now().Add(time.Hour).UnixMilli()}
		server := newServer(t, time.Hour, token)
		login := saslscram.Auth{User: "id", Pass: base64.StdEncoding.EncodeToString(token.HMAC(tokenSecret)), IsToken: true}
		v, lifetime, err := attempt(t, server, login.AsSha256Mechanism())
		if err != nil || v.client.Principal != "User:carol" || !v.client.ByToken || lifetime != time.Minute {
			t.Fatalf("got %+v for %v, %v", v.client, lifetime, err)
		}
		refused := func(login saslscram.Auth, cause string) {
			v, _, err := attempt(t, server, login.AsSha256Mechanism())
			if !errors.Is(err, kerr.SaslAuthenticationFailed) || v.client.Proven || !strings.Contains(v.err.Error(), cause) {
				t.Errorf("the client got %v and the log %v, want %q", err, v.err, cause)
			}
		}
		refused(saslscram.Auth{User: "id", Pass: password, IsToken: true}, "wrong password")
		refused(saslscram.Auth{User: "id", Pass: login.Pass}, "no user")
		refused(saslscram.Auth{User: oddName, Pass: password, IsToken: true}, "no delegation token")
		time.Sleep(time.Minute)
		refused(login, "has expired")
	})
}

func FuzzScram(f *testing.F) {
	f.Add("n,,n=a=2Cb=3Dc,r=x", "c=biws,r=NONCE,p=AAAA")
	f.Add("y,a=u,n=u,r=x,tokenauth=true", "c=eSxhPXUs,r=NONCE,e=1,p=AA==")
	server := newServer(f, 0)
	f.Fuzz(func(t *testing.T, first, final string) {
		step := server.mechanisms[config.ScramSHA256].begin()
		challenge, who, err := step(t.Context(), []byte(first))
		if who != nil {
			t.Fatal("one message was enough")
		}
		if err == nil {
			nonce, _, _ := strings.Cut(string(challenge[len("r="):]), ",")
			if _, _, err := step(t.Context(), []byte(strings.Replace(final, "NONCE", nonce, 1))); err == nil {
				t.Fatal("no password was needed")
			}
		}
	})
}
