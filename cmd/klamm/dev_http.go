package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

const (
	maxAnswerBytes = 64 << 20
	// answerTimeout is above the longest wait that a broker allows.
	answerTimeout = 6 * time.Minute
)

// callControl posts body to the route that is named like cmd, or gets that if body is nil.
func callControl(cmd *cobra.Command, body devBody) (json.RawMessage, error) {
	base, err := brokerURL(cmd)
	if err != nil {
		return nil, err
	}
	method, content := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(cmd.Context(), method, base.JoinPath("api/dev", cmd.Name()).String(), bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := addLogin(cmd, req); err != nil {
		return nil, err
	}
	web, err := httpClient(cmd)
	if err != nil {
		return nil, err
	}
	resp, err := web.Do(req)
	if err != nil {
		return nil, explainNoAnswer(base, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if err != nil || resp.StatusCode == http.StatusOK && json.Valid(answer) {
		return answer, err
	}
	return nil, explainRefusal(web, base, resp, answer)
}

func brokerURL(cmd *cobra.Command) (*url.URL, error) {
	given := strings.TrimSpace(cmp.Or(cmd.Flag("url").Value.String(), os.Getenv("KLAMM_URL"), defaultHTTP))
	if !strings.Contains(given, "://") {
		given = "http://" + given
	}
	base, err := url.Parse(given)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--url or KLAMM_URL must be like http://HOST:PORT") // it may hold a password
	}
	return base, nil
}

func addLogin(cmd *cobra.Command, req *http.Request) (err error) {
	user, password := cmd.Flag("user").Value.String(), os.Getenv("KLAMM_PASSWORD")
	switch token := strings.TrimSpace(os.Getenv("KLAMM_TOKEN")); {
	case user == "" && token != "":
		req.Header.Set("Authorization", "Bearer "+token)
		return nil
	case user == "":
		return nil
	case password == "" && !cli.IsTerminal(cmd.InOrStdin()):
		return errors.New("--user needs a password in KLAMM_PASSWORD, since there is no terminal to ask on")
	case password == "":
		password, err = cli.AskSecret(cmd, "Password of "+user+": ")
	}
	req.SetBasicAuth(user, password)
	return err
}

func httpClient(cmd *cobra.Command) (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if file := cmd.Flag("ca-file").Value.String(); file != "" {
		certificates, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("--ca-file: %s holds no PEM certificate", file)
		}
	}
	return &http.Client{Transport: transport, Timeout: answerTimeout}, nil
}

func explainNoAnswer(base *url.URL, err error) error {
	failure := fmt.Errorf("no answer from %s: %w", base.Redacted(), errors.Unwrap(err))
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return client.Advise(failure, "Give the certificate of its issuer with --ca-file.")
	}
	return client.Advise(failure, "Start the broker with `klamm serve --dev`. --url takes the HTTP address that it prints, not its Kafka port.")
}

func explainRefusal(web *http.Client, base *url.URL, resp *http.Response, answer []byte) error {
	var refusal struct{ Error string }
	_ = json.Unmarshal(answer, &refusal) // any other answer has no cause to show
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		return client.Advise(errors.New(cmp.Or(refusal.Error, resp.Status)),
			"Give --user with the password in KLAMM_PASSWORD, or a token in KLAMM_TOKEN.")
	case (status == http.StatusNotFound || status == http.StatusMethodNotAllowed) && !hasControls(web, base):
		return client.Advise(fmt.Errorf("%s has no dev controls", base.Redacted()), "Start the broker with `klamm serve --dev`.")
	case refusal.Error == "":
		return fmt.Errorf("%s answered %s: %.200q", base.Redacted(), resp.Status, bytes.TrimSpace(answer))
	}
	return errors.New(refusal.Error)
}

// hasControls tells a missing route from a missing topic or snapshot.
func hasControls(web *http.Client, base *url.URL) bool {
	resp, err := web.Head(base.JoinPath("api/dev/openapi.json").String())
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
