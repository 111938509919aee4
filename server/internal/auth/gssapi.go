package auth

import (
	"context"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/auth/kerberos"
)

func acceptKerberos(settings *config.Kerberos, replays *kerberos.Replays) (func() exchange, error) {
	service, err := kerberos.NewService(settings, replays)
	if err != nil {
		return nil, err
	}
	return func() exchange {
		acceptance := service.Accept()
		return func(_ context.Context, message []byte) ([]byte, *identity, error) {
			reply, name, err := acceptance.Step(message)
			if name == "" {
				return reply, nil, err
			}
			return reply, user(name), err
		}
	}, nil
}
