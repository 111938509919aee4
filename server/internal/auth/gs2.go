package auth

import (
	"errors"
	"strings"
)

// cutGS2Header takes the header of RFC 5801 off a first message. As in Kafka, there is
// no channel binding.
func cutGS2Header(message string) (actor, rest string, err error) {
	fields := strings.SplitN(message, ",", 3)
	if len(fields) < 3 || fields[0] != "n" && fields[0] != "y" {
		return "", "", errors.New("the message lacks a GS2 header, or asks for channel binding")
	}
	actor, ok := cutName(fields[1], "a=")
	if !ok && fields[1] != "" {
		return "", "", errors.New("the authorization id is malformed")
	}
	return actor, fields[2], nil
}

// cutName reads a name in which commas and equals signs are escaped.
func cutName(field, prefix string) (name string, ok bool) {
	name, ok = strings.CutPrefix(field, prefix)
	if !ok || name == "" || strings.Count(name, "=") != strings.Count(name, "=2C")+strings.Count(name, "=3D") {
		return "", false
	}
	return strings.ReplaceAll(strings.ReplaceAll(name, "=2C", ","), "=3D", "="), true
}
