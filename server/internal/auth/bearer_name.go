package auth

import (
	"context"

	"github.com/klamm-broker/klamm/internal/config"
)

// BearerPrincipal returns whom a token logs in as. The listener must enable OAUTHBEARER.
func (s *Server) BearerPrincipal(ctx context.Context, token string) (string, error) {
	_, who, err := s.mechanisms[config.OAuthBearer].begin()(ctx, []byte("n,,\x01auth=Bearer "+token+"\x01\x01"))
	if err != nil {
		return "", err
	}
	return who.principal, nil
}
