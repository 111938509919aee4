package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/keystore"
)

const maxTokenBytes = 1 << 20

// oauthMechanism gets a token for each login, so none is used past its end.
func oauthMechanism(login config.ClientLogin) (sasl.Mechanism, error) {
	token, err := tokenSource(login)
	if err != nil {
		return nil, err
	}
	extensions := withPrefix(login.Options, "extension_", "unsecuredLoginExtension_")
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		text, err := token(ctx)
		if err != nil {
			err = Advise(fmt.Errorf("getting an OAuth token: %s", err.Error()), "Check sasl.oauthbearer.token.endpoint.url, and the client's id and secret.")
		}
		return oauth.Auth{Token: text, Extensions: extensions}, err
	}), nil
}

func withPrefix(options map[string]string, prefixes ...string) map[string]string {
	found := map[string]string{}
	for key, value := range options {
		for _, prefix := range prefixes {
			if name, ok := strings.CutPrefix(key, prefix); ok {
				found[name] = value
			}
		}
	}
	return found
}

func tokenSource(login config.ClientLogin) (func(context.Context) (string, error), error) {
	options := login.Options
	endpoint, err := url.Parse(login.TokenURL)
	switch {
	case login.TokenURL == "" && options["unsecuredLoginStringClaim_sub"] == "":
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, or unsecuredLoginStringClaim_sub in sasl.jaas.config")
	case login.TokenURL == "":
		return func(context.Context) (string, error) { return unsignedToken(options) }, nil
	case err == nil && endpoint.Scheme == "file":
		return func(context.Context) (string, error) {
			text, err := os.ReadFile(cmp.Or(endpoint.Path, endpoint.Opaque))
			return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
		}, nil
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, errors.New("sasl.oauthbearer.token.endpoint.url must be an https, http or file URL")
	case options["clientId"] == "" || options["clientSecret"] == "":
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.client.credentials.client.id and .client.secret; signed assertions are not supported")
	}
	// The provider's authority is seldom the brokers', so it has options of its own, as in Java.
	provider, err := keystore.Load(login.TokenTLS)
	if err != nil {
		return nil, err
	}
	web := &http.Client{Timeout: DialTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{RootCAs: provider.Trusted, Certificates: provider.Keys},
	}}
	return func(ctx context.Context) (string, error) { return requestToken(ctx, web, login) }, nil
}

// requestToken uses the client credentials grant of RFC 6749.
func requestToken(ctx context.Context, web *http.Client, login config.ClientLogin) (string, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if scope := login.Options["scope"]; scope != "" {
		form.Set("scope", scope)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, login.TokenURL, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(login.Options["clientId"], login.Options["clientSecret"])
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Token string `json:"access_token"`
		Error string `json:"error"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxTokenBytes)).Decode(&answer) != nil || answer.Token == "" {
		return "", fmt.Errorf("the provider answered %s with no access_token; its error is %q", response.Status, answer.Error)
	}
	return answer.Token, nil
}

// unsignedToken makes the kind of token that brokers accept for development.
func unsignedToken(options map[string]string) (string, error) {
	now := time.Now()
	claims := map[string]any{"iat": now.Unix(), "exp": now.Add(time.Hour).Unix()}
	for name, value := range withPrefix(options, "unsecuredLoginStringClaim_") {
		claims[name] = value
	}
	for name, value := range withPrefix(options, "unsecuredLoginNumberClaim_") {
		claims[name] = json.Number(value)
	}
	for name, value := range withPrefix(options, "unsecuredLoginListClaim_") {
		if value != "" { // The first character is the separator.
			claims[name] = strings.Split(value[1:], value[:1])
		}
	}
	payload, err := json.Marshal(claims)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", err
}
