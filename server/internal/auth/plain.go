package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

// acceptPlain follows RFC 4616.
func acceptPlain(passwords map[string]string) func() exchange {
	check := func(_ context.Context, message []byte) ([]byte, *identity, error) {
		fields := strings.SplitN(string(message), "\x00", 4)
		if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
			return nil, nil, errors.New("the message is not an authorization id, a user and a password")
		}
		name := fields[1]
		password, known := passwords[name]
		// Digests take the same time to compare, whatever the passwords' lengths.
		got, want := sha256.Sum256([]byte(fields[2])), sha256.Sum256([]byte(password))
		switch matches := subtle.ConstantTimeCompare(got[:], want[:]) == 1; {
		case !known:
			return nil, nil, fmt.Errorf("there is no user %.100q", name)
		case !matches:
			return nil, nil, fmt.Errorf("wrong password for %q", name)
		}
		return []byte{}, user(name), checkActor(fields[0], name)
	}
	return func() exchange { return check }
}
