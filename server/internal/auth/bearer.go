package auth

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/auth/oauth"
)

// acceptBearer follows RFC 7628.
func acceptBearer(rules *config.TokenRules, logger *slog.Logger) (func() exchange, error) {
	validator, err := oauth.NewValidator(rules, logger)
	if err != nil {
		return nil, err
	}
	check := func(ctx context.Context, message []byte) ([]byte, *identity, error) {
		actor, token, err := parseBearer(string(message))
		if err != nil {
			return nil, nil, err
		}
		name, expires, err := validator.Validate(ctx, token)
		if errors.Is(err, oauth.ErrScope) {
			return nil, nil, &announcedError{err, `{"status":"insufficient_scope"}`}
		} else if err != nil {
			return nil, nil, &announcedError{err, `{"status":"invalid_token"}`}
		}
		who := user(name)
		who.expires = expires
		return []byte{}, who, checkActor(actor, name)
	}
	return func() exchange { return check }, nil
}

// parseBearer ignores extensions, as Kafka's own validators do.
func parseBearer(message string) (actor, token string, err error) {
	actor, rest, err := cutGS2Header(message)
	if err != nil {
		return "", "", err
	}
	if strings.HasPrefix(rest, "\x01") && strings.HasSuffix(rest, "\x01\x01") {
		for pair := range strings.SplitSeq(rest, "\x01") {
			if scheme, token, _ := strings.Cut(pair, " "); strings.EqualFold(scheme, "auth=Bearer") {
				return actor, strings.TrimLeft(token, " "), nil
			}
		}
	}
	return "", "", errors.New("the message holds no bearer token")
}

// BearerPrincipal returns whom a token logs in as. The listener must enable OAUTHBEARER.
func (s *Server) BearerPrincipal(ctx context.Context, token string) (string, error) {
	_, who, err := s.mechanisms[config.OAuthBearer].begin()(ctx, []byte("n,,\x01auth=Bearer "+token+"\x01\x01"))
	if err != nil {
		return "", err
	}
	return who.principal, nil
}
