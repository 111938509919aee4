package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var userSettings = []setting{
	{name: "create.users", kind: password, def: noDefault, traits: hidden,
		doc: "SCRAM users of a new cluster, each as SCRAM-SHA-256=[name=NAME,password=PASSWORD], with commas between."},
	{name: "delegation.token.secret.key", kind: password, def: noDefault,
		doc: "Turns delegation tokens on. All brokers need the same key, and a new key voids all tokens."},
	{name: "delegation.token.max.lifetime.ms", kind: long, def: "604800000", limit: atLeast(1),
		doc: "Age beyond which no renewal keeps a token alive."},
	{name: "delegation.token.expiry.time.ms", kind: long, def: "86400000", limit: atLeast(1),
		doc: "How long a token lives after its creation or a renewal."},
	{name: "delegation.token.expiry.check.interval.ms", kind: long, def: "3600000", limit: atLeast(1),
		doc: "How often expired tokens are removed. None logs in meanwhile."},
}

// The range of a SCRAM credential's iterations.
const (
	MinScramIterations = 4096
	MaxScramIterations = 16384
)

// InitialUser is a SCRAM credential that a new cluster starts with.
type InitialUser struct {
	Name           string
	Mechanism      int8 // 1 is SCRAM-SHA-256, and 2 is SCRAM-SHA-512
	Iterations     int
	Salt           []byte // nil asks for a random one
	Password       string
	SaltedPassword []byte // if Password is empty
}

func (b *Broker) readTokens(get func(string) value) {
	b.TokenMaxLifetime = get("delegation.token.max.lifetime.ms").millis()
	b.TokenRenewalPeriod = get("delegation.token.expiry.time.ms").millis()
	b.TokenExpiryCheckInterval = get("delegation.token.expiry.check.interval.ms").millis()
}

func (n *Node) readUsers() (err error) {
	n.TokenSecret = n.get("delegation.token.secret.key").text
	if n.InitialUsers, err = parseUsers(n.get("create.users").text); err != nil {
		return n.refuse("create.users", "%w", err)
	}
	return nil
}

// parseUsers reads arguments of kafka-storage's --add-scram. Any part of them may
// be a mistyped password, so its errors name a user only by position.
func parseUsers(text string) (users []InitialUser, err error) {
	for {
		if text = strings.TrimLeft(text, ",; \t\r\n"); text == "" {
			return users, nil
		}
		var user InitialUser
		if user, text, err = parseUser(text); err != nil {
			return nil, fmt.Errorf("user %d: %w", len(users)+1, err)
		}
		if slices.ContainsFunc(users, func(u InitialUser) bool { return u.Name == user.Name && u.Mechanism == user.Mechanism }) {
			return nil, fmt.Errorf("user %d repeats an earlier name and mechanism", len(users)+1)
		}
		users = append(users, user)
	}
}

func parseUser(text string) (user InitialUser, rest string, err error) {
	mechanism, rest, _ := strings.Cut(text, "=")
	user.Mechanism = int8(1 + slices.Index([]string{ScramSHA256, ScramSHA512}, strings.ToUpper(strings.TrimSpace(mechanism))))
	rest, opened := strings.CutPrefix(strings.TrimSpace(rest), "[")
	if user.Mechanism == 0 || !opened {
		return user, "", errors.New("must start with SCRAM-SHA-256=[ or SCRAM-SHA-512=[")
	}
	user.Iterations = MinScramIterations
	for closed := false; !closed; {
		var key, value string
		if key, value, rest, err = cutUserField(rest); err != nil {
			return user, "", err
		}
		if err := user.set(key, value); err != nil {
			return user, "", err
		}
		closed, rest = rest[0] == ']', rest[1:]
	}
	return user, rest, user.check()
}

// cutUserField reads KEY=VALUE, and leaves the comma or bracket after it.
func cutUserField(text string) (key, value, rest string, err error) {
	key, rest, _ = strings.Cut(text, "=")
	if quoted, ok := strings.CutPrefix(strings.TrimSpace(rest), `"`); ok {
		value, rest, _ = strings.Cut(quoted, `"`)
		rest = strings.TrimSpace(rest)
	} else if end := strings.IndexAny(rest, ",]"); end >= 0 {
		value, rest = strings.TrimSpace(rest[:end]), rest[end:]
	}
	if !strings.HasPrefix(rest, ",") && !strings.HasPrefix(rest, "]") {
		return "", "", "", errors.New("must hold KEY=VALUE pairs and end in ]; put a value that has a comma or ] in double quotes")
	}
	return strings.ToLower(strings.TrimSpace(key)), value, rest, nil
}

func (u *InitialUser) set(key, value string) (err error) {
	switch key {
	case "name":
		u.Name = value
	case "password":
		u.Password = value
	case "salt":
		u.Salt, err = base64.StdEncoding.DecodeString(value)
	case "saltedpassword":
		u.SaltedPassword, err = base64.StdEncoding.DecodeString(value)
	case "iterations":
		if u.Iterations, err = strconv.Atoi(value); err != nil || u.Iterations < MinScramIterations || u.Iterations > MaxScramIterations {
			return fmt.Errorf("iterations must be from %d to %d", MinScramIterations, MaxScramIterations)
		}
	default:
		return errors.New("has a key other than name, password, salt, saltedpassword and iterations")
	}
	if err != nil {
		return fmt.Errorf("%s is not in base64", key)
	}
	return nil
}

func (u *InitialUser) check() error {
	switch {
	case u.Name == "":
		return errors.New("has no name")
	case u.Password == "" && (len(u.SaltedPassword) == 0 || len(u.Salt) == 0):
		return errors.New("needs a password, or else both saltedpassword and salt")
	}
	return nil
}
