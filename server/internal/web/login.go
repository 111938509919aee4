package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/node"
	kafka "github.com/klamm-broker/klamm/server/internal/session"
)

const (
	anonymous = kafka.Anonymous

	// maxLogins at once, with the broker's delay after a failure, bounds the guessing of passwords.
	maxLogins     = 4
	maxLoginBytes = 32 << 10
	loginTimeout  = 15 * time.Second
)

// credentials are a name with a password, or a token.
type credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
	Token    string `json:"token"`
}

// sessionState is the answer of all three routes.
type sessionState struct {
	LoginRequired bool     `json:"login_required"`
	Methods       []string `json:"methods"`               // password, token
	Principal     string   `json:"principal,omitempty"`   // once Handle's routes are open to the caller
	Unavailable   string   `json:"unavailable,omitempty"` // why nobody can log in
}

func (s *Server) stateOf(principal string) sessionState {
	state := sessionState{LoginRequired: s.door.locked, Methods: []string{}, Principal: principal, Unavailable: s.door.shut}
	if slices.ContainsFunc(s.door.mechanisms, func(name string) bool { return name != config.OAuthBearer }) {
		state.Methods = append(state.Methods, "password")
	}
	if slices.Contains(s.door.mechanisms, config.OAuthBearer) {
		state.Methods = append(state.Methods, "token")
	}
	return state
}

func (s *Server) describeSession(w http.ResponseWriter, r *http.Request) error {
	var principal string
	err := s.As(r, func(c *Caller) error {
		principal = c.Principal
		return nil
	})
	if err != nil && s.door.shut == "" && statusOf(err) != http.StatusUnauthorized {
		return err
	}
	return WriteJSON(w, http.StatusOK, s.stateOf(principal))
}

func (s *Server) logIn(w http.ResponseWriter, r *http.Request) error {
	if !s.door.locked {
		return WriteJSON(w, http.StatusOK, s.stateOf(anonymous))
	}
	var given credentials
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginBytes)
	if err := ReadJSON(r, &given); err != nil {
		return err
	}
	sess, err := s.newSession(r, given)
	if err != nil {
		return err
	}
	if err := checkHostRules(r, sess); err != nil {
		return err
	}
	s.sessions.end(cookieKey(r))
	cookie := sessionCookie(r)
	cookie.Value = rand.Text()
	s.sessions.add(keyOf("cookie", cookie.Value), sess)
	http.SetCookie(w, cookie)
	return WriteJSON(w, http.StatusOK, s.stateOf(sess.principal))
}

func (s *Server) logOut(w http.ResponseWriter, r *http.Request) error {
	if !s.door.locked {
		return WriteJSON(w, http.StatusOK, s.stateOf(anonymous))
	}
	s.sessions.end(cookieKey(r))
	cookie := sessionCookie(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	return WriteJSON(w, http.StatusOK, s.stateOf(""))
}

// sessionCookie has the port in its name, since browsers share cookies between the ports of a host.
func sessionCookie(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: "klamm" + (&url.URL{Host: r.Host}).Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// cookieKey returns the key of no session if there is no cookie.
func cookieKey(r *http.Request) sessionKey {
	cookie, err := r.Cookie(sessionCookie(r).Name)
	if err != nil {
		return sessionKey{}
	}
	return keyOf("cookie", cookie.Value)
}

// TakesLogins reports whether users must log in, and whether they can.
func (s *Server) TakesLogins() (must, can bool) { return s.door.locked, len(s.door.mechanisms) > 0 }

// enter finds the request's session, which the caller must leave.
func (s *Server) enter(r *http.Request) (*session, error) {
	key, sess, err := s.findSession(r)
	if err != nil {
		return nil, err
	}
	if sess.join() {
		// Only a refusal ends a session: a broker that is down has no opinion.
		if err := s.tryLogin(r.Context(), sess.mechanism); errors.Is(err, kerr.SaslAuthenticationFailed) {
			sess.leave()
			s.sessions.end(key)
			return nil, Errorf(http.StatusUnauthorized, "the broker no longer accepts this login; log in again")
		} else if err == nil {
			sess.noteChecked()
		} else if _, down := s.broker(); down == nil {
			sess.leave()
			return nil, err
		}
	}
	return sess, nil
}

func (s *Server) findSession(r *http.Request) (key sessionKey, sess *session, err error) {
	if !s.door.locked {
		return key, s.anonymous, nil
	}
	if s.door.shut != "" {
		return key, nil, Errorf(http.StatusForbidden, "%s", s.door.shut)
	}
	header := r.Header.Get("Authorization")
	if header == "" {
		key = cookieKey(r)
		if sess = s.sessions.find(key); sess == nil {
			err = Errorf(http.StatusUnauthorized, "log in first, or send a Kafka user's name and password as Basic auth, or a bearer token")
		}
		return key, sess, err
	}
	key = keyOf("header", header)
	if sess = s.sessions.find(key); sess != nil {
		return key, sess, nil
	}
	var given credentials
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		given.Token = token
	} else {
		given.Username, given.Password, _ = r.BasicAuth()
	}
	if sess, err = s.newSession(r, given); err == nil {
		s.sessions.add(key, sess)
	}
	return key, sess, err
}

// newSession has a broker judge the credentials.
func (s *Server) newSession(r *http.Request, given credentials) (*session, error) {
	if s.door.shut != "" {
		return nil, Errorf(http.StatusForbidden, "%s", s.door.shut)
	}
	n, err := s.broker()
	if err != nil {
		return nil, fmt.Errorf("%w, so a new login cannot be checked; those made before still hold", err)
	}
	// A token is pasted, often with a line end or the word before it.
	given.Token = strings.TrimPrefix(strings.TrimSpace(given.Token), "Bearer ")
	mechanisms, err := s.mechanismsFor(n, given)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	sess := &session{principal: "User:" + given.Username, began: now, used: now, checked: now}
	sess.authorizer.Store(n.Broker().Access)
	for _, sess.mechanism = range mechanisms {
		if err = s.tryLogin(r.Context(), sess.mechanism); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			break
		}
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		s.options.Logger.Info("a login over HTTP has failed", "remote", r.RemoteAddr)
		return nil, Errorf(http.StatusUnauthorized, "the broker does not accept these credentials")
	case err == nil && given.Token != "":
		sess.principal, err = n.BearerPrincipal(r.Context(), s.door.listener, given.Token)
	}
	return sess, err
}

// mechanismsFor puts last a SCRAM that the user lacks, so that a good password does not first
// show up as a failed login. A wrong one fails on each, so its time does not tell who exists.
func (s *Server) mechanismsFor(n *node.Node, given credentials) ([]sasl.Mechanism, error) {
	switch {
	case given.Token != "" && slices.Contains(s.door.mechanisms, config.OAuthBearer):
		return []sasl.Mechanism{oauth.Auth{Token: given.Token}.AsMechanism()}, nil
	case given.Token != "":
		return nil, Errorf(http.StatusUnauthorized, "the listener %s takes no tokens; give a name and a password", s.door.listener)
	case given.Username == "" || given.Password == "":
		return nil, Errorf(http.StatusUnauthorized, "give a name and a password, or a token")
	}
	var likely, hopeless []sasl.Mechanism
	secret := scram.Auth{User: given.Username, Pass: given.Password}
	offer := func(m sasl.Mechanism, number int8) {
		if !slices.Contains(s.door.mechanisms, m.Name()) {
			return
		}
		if _, has := n.Broker().Control.ScramCredential(given.Username, number); has {
			likely = append(likely, m)
		} else {
			hopeless = append(hopeless, m)
		}
	}
	offer(secret.AsSha256Mechanism(), metadata.ScramSHA256)
	offer(secret.AsSha512Mechanism(), metadata.ScramSHA512)
	if slices.Contains(s.door.mechanisms, config.Plain) {
		likely = append(likely, plain.Auth{User: given.Username, Pass: given.Password}.AsMechanism())
	}
	if likely == nil && hopeless == nil {
		return nil, Errorf(http.StatusUnauthorized, "the listener %s takes no passwords; give a token", s.door.listener)
	}
	return append(likely, hopeless...), nil
}

// tryLogin opens one connection, and closes it.
func (s *Server) tryLogin(ctx context.Context, mechanism sasl.Mechanism) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	select {
	case s.logins <- struct{}{}:
		defer func() { <-s.logins }()
	case <-ctx.Done():
		return Errorf(http.StatusTooManyRequests, "too many logins are under way; try again")
	}
	client, err := s.newClient(mechanism, kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}
