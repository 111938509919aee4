package auth

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// usualIterations is the default of Kafka's tools.
const usualIterations = 4096

// scram is the server's side of RFC 5802. xdg-go/scram does not show a server the
// client's extensions, and refuses the nonce that librdkafka sent before 2.6.1.
type scram struct {
	users     Users
	mechanism int8
	hash      func() hash.Hash

	first       scramFirst
	nonce       string
	serverFirst string
	credential  metadata.ScramCredential
	known       bool
}

func acceptScram(name string, users Users) func() exchange {
	mechanism := metadata.ScramSHA256
	if name == config.ScramSHA512 {
		mechanism = metadata.ScramSHA512
	}
	return func() exchange {
		return (&scram{users: users, mechanism: mechanism, hash: metadata.ScramHash(mechanism)}).step
	}
}

func (s *scram) step(_ context.Context, message []byte) ([]byte, *identity, error) {
	if s.serverFirst != "" {
		return s.verify(string(message))
	}
	var err error
	if s.first, err = parseScramFirst(string(message)); err != nil {
		return nil, nil, err
	}
	if !s.first.byToken {
		s.credential, s.known = s.users.Credential(s.first.name, s.mechanism)
	}
	if !s.known {
		s.credential = metadata.ScramCredential{Salt: s.derivedSalt(), Iterations: usualIterations}
	}
	s.nonce = s.first.nonce + rand.Text()
	s.serverFirst = fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(s.credential.Salt), s.credential.Iterations)
	return []byte(s.serverFirst), nil, nil
}

// derivedSalt serves tokens and unknown users. Like a real user's, it is the same on
// every broker, and has the form that Klamm and Kafka's tools give it.
func (s *scram) derivedSalt() []byte {
	return metadata.ScramSaltFrom(s.mac([]byte(s.users.Image().ClusterID()), s.first.name))
}

func (s *scram) verify(message string) ([]byte, *identity, error) {
	final, err := parseScramFinal(message)
	switch {
	case err != nil:
		return nil, nil, err
	case final.binding != base64.StdEncoding.EncodeToString([]byte(s.first.header)):
		return nil, nil, errors.New("the final message does not repeat the header of the first")
	case final.nonce != s.nonce && final.nonce != s.first.nonce+s.nonce:
		return nil, nil, errors.New("the final message has another nonce")
	}
	who, unknown := s.identify()
	transcript := s.first.bare + "," + s.serverFirst + "," + final.withoutProof
	clientKey := s.mac(s.credential.StoredKey, transcript)
	whole := subtle.XORBytes(clientKey, clientKey, final.proof) == len(final.proof)
	switch proven := hmac.Equal(s.digest(clientKey), s.credential.StoredKey); {
	case unknown != nil:
		return nil, nil, unknown
	case !whole || !proven:
		return nil, nil, fmt.Errorf("wrong password for %q", s.first.name)
	}
	reply := base64.StdEncoding.AppendEncode([]byte("v="), s.mac(s.credential.ServerKey, transcript))
	return reply, who, checkActor(s.first.actor, s.first.name)
}

// identify says who the client is if its proof holds. For a token it fills in the credential.
func (s *scram) identify() (*identity, error) {
	name := s.first.name
	if !s.first.byToken {
		if !s.known {
			return nil, fmt.Errorf("there is no user %.100q with a password for this mechanism", name)
		}
		return user(name), nil
	}
	token := s.users.Image().Token(name)
	var password string
	if token != nil {
		password = base64.StdEncoding.EncodeToString(token.HMAC(s.users.TokenSecret))
	}
	// This is the slow part, so it is done for a token that does not exist too.
	salted, err := pbkdf2.Key(s.hash, password, s.credential.Salt, s.credential.Iterations, s.hash().Size())
	switch {
	case err != nil:
		return nil, err
	case s.users.TokenSecret == "":
		return nil, errors.New("delegation tokens are off without delegation.token.secret.key")
	case token == nil:
		return nil, fmt.Errorf("there is no delegation token %.100q", name)
	}
	expires := time.UnixMilli(min(token.ExpiresAt, token.MaxAt))
	if !time.Now().Before(expires) {
		return nil, fmt.Errorf("the delegation token %q has expired", name)
	}
	s.credential = metadata.NewScramCredential(s.mechanism, s.credential.Salt, salted, s.credential.Iterations)
	return &identity{principal: token.Owner, byToken: true, expires: expires}, nil
}

func (s *scram) mac(key []byte, text string) []byte {
	mac := hmac.New(s.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (s *scram) digest(data []byte) []byte {
	h := s.hash()
	h.Write(data)
	return h.Sum(nil)
}

// maxScramBytes bounds what a connection keeps between the two messages.
const maxScramBytes = 64 << 10

type scramFirst struct {
	header, bare       string // together the message
	actor, name, nonce string
	byToken            bool
}

func parseScramFirst(message string) (first scramFirst, err error) {
	if len(message) > maxScramBytes {
		return first, fmt.Errorf("the first message is over %d bytes", maxScramBytes)
	}
	if first.actor, first.bare, err = cutGS2Header(message); err != nil {
		return first, err
	}
	first.header = strings.TrimSuffix(message, first.bare)
	nameField, rest, _ := strings.Cut(first.bare, ",")
	nonceField, extensions, _ := strings.Cut(rest, ",")
	var hasName, hasNonce bool
	first.name, hasName = cutName(nameField, "n=")
	first.nonce, hasNonce = strings.CutPrefix(nonceField, "r=")
	if !hasName || !hasNonce || first.nonce == "" {
		return first, errors.New("the first message lacks a user or a nonce")
	}
	for extension := range strings.SplitSeq(extensions, ",") {
		if value, ok := strings.CutPrefix(extension, "tokenauth="); ok {
			first.byToken = strings.EqualFold(value, "true")
		}
	}
	return first, nil
}

type scramFinal struct {
	withoutProof, binding, nonce string
	proof                        []byte
}

func parseScramFinal(message string) (final scramFinal, err error) {
	var proof string
	final.withoutProof, proof, _ = strings.Cut(message, ",p=")
	bindingField, rest, _ := strings.Cut(final.withoutProof, ",")
	nonceField, _, _ := strings.Cut(rest, ",")
	var hasBinding, hasNonce bool
	final.binding, hasBinding = strings.CutPrefix(bindingField, "c=")
	final.nonce, hasNonce = strings.CutPrefix(nonceField, "r=")
	if final.proof, err = base64.StdEncoding.DecodeString(proof); err != nil || !hasBinding || !hasNonce || proof == "" {
		return final, errors.New("the final message lacks a binding, a nonce or a proof")
	}
	return final, nil
}
