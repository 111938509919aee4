package config

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

const maxFileBytes = 1 << 20

// Gather collects a node's raw settings. Overrides beat the variables in
// environ (as from os.Environ), which beat the file. file may be "".
func Gather(file string, environ []string, overrides map[string]string) (map[string]string, error) {
	values := map[string]string{}
	if file != "" {
		var err error
		if values, err = readProperties(file); err != nil {
			return nil, fmt.Errorf("settings file %q: %w", file, err)
		}
	}
	variables, err := readVariables(environ)
	if err != nil {
		return nil, err
	}
	flags := make(map[string]string, len(overrides))
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if err := put(flags, key, overrides[key]); err != nil {
			return nil, err
		}
	}
	overlay(values, variables)
	overlay(values, flags)
	followHostName(values)
	if _, inContainer := variables["advertised.listeners"]; inContainer {
		followAdvertised(values)
	}
	return values, resolveImageUsers(values)
}

// put refuses two spellings of a key that disagree.
func put(values map[string]string, key, raw string) error {
	key, raw = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(raw)
	if former, ok := values[key]; ok && former != raw {
		return fmt.Errorf("%q is given in two spellings, with different values", key)
	}
	values[key] = raw
	return nil
}

// aliases lists the keys that say the same thing in different ways.
var aliases = [][]string{
	{"node.id", "broker.id"},
	{"log.dirs", "log.dir"},
	{"inter.broker.listener.name", "security.inter.broker.protocol"},
	topicSetting["retention.ms"].brokerNames,
	topicSetting["segment.ms"].brokerNames,
	topicSetting["segment.jitter.ms"].brokerNames,
}

// overlay lets each key of a stronger source displace its aliases as well.
func overlay(values, stronger map[string]string) {
	for _, family := range aliases {
		given := func(key string) bool { _, ok := stronger[key]; return ok }
		if slices.ContainsFunc(family, given) {
			for _, key := range family {
				delete(values, key)
			}
		}
	}
	maps.Copy(values, stronger)
}

func readProperties(path string) (map[string]string, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return nil, err
	}
	return parseProperties(text)
}

func readSettingsFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("is larger than %d bytes", maxFileBytes)
	}
	return string(data), nil
}

func parseProperties(text string) (map[string]string, error) {
	// The library ends a continued line at the CR of CRLF, and spaces after
	// the backslash would hide it, so line ends are made plain first.
	var plain []byte
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		start := strings.TrimLeft(line, " \t\ufeff")
		if strings.HasPrefix(start, "#") || strings.HasPrefix(start, "!") {
			line = strings.ToValidUTF8(line, "?") // A comment's encoding does not matter.
		}
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", i+1)
		}
		plain = append(append(plain, strings.TrimRight(line, " \t\f")...), '\n')
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(plain)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, parsed.Len())
	for _, key := range parsed.Keys() {
		raw, _ := parsed.Get(key)
		if err := put(values, key, raw); err != nil {
			return nil, err
		}
	}
	return values, nil
}
