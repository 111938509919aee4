package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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
