package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	boolean = kmsg.ConfigTypeBoolean
	text    = kmsg.ConfigTypeString
	short   = kmsg.ConfigTypeShort
	integer = kmsg.ConfigTypeInt
	long    = kmsg.ConfigTypeLong
	double  = kmsg.ConfigTypeDouble
	list    = kmsg.ConfigTypeList

	// A password is text that no error, warning or description shows.
	password = kmsg.ConfigTypePassword
)

// A setting is one row of the table.
type setting struct {
	name   string
	kind   kmsg.ConfigType
	def    string // or noDefault
	limit  limit
	traits trait
	doc    string

	// brokerNames are the broker settings that give a topic setting its
	// default. The first of them that has a value wins.
	brokerNames []string
}

const (
	noDefault = "\x00"
	maxInt    = "2147483647"
	maxLong   = "9223372036854775807"
)

type trait uint8

const (
	dynamic      trait = 1 << iota // a broker setting that may change while serving
	inert                          // accepted, with no effect
	hidden                         // described only when set
	perListener                    // may be overridden as listener.name.LISTENER.NAME
	perMechanism                   // likewise, and as listener.name.LISTENER.MECHANISM.NAME
	oneSocket                      // dynamic only for one listener of one broker
	undeclared                     // Kafka's broker has no row for it, so describes it as an unknown key
)

func (s *setting) is(t trait) bool { return s.traits&t != 0 }

// A value is a parsed setting. The zero value is Kafka's null.
type value struct {
	set      bool
	text     string // as Kafka prints it
	number   int64
	fraction float64
	items    []string
}

func (v value) int() int   { return int(v.number) }
func (v value) bool() bool { return v.text == "true" }

func (v value) duration(unit time.Duration) time.Duration {
	most := int64(math.MaxInt64 / unit)
	if v.number > most {
		return math.MaxInt64
	}
	return time.Duration(max(v.number, -most)) * unit
}

func (v value) millis() time.Duration { return v.duration(time.Millisecond) }

func (v value) pointer() *string {
	if !v.set {
		return nil
	}
	return &v.text
}

func numberValue(n int64) value {
	return value{set: true, text: strconv.FormatInt(n, 10), number: n}
}

// badValue is the form of every complaint about a setting.
func badValue(name, raw, format string, args ...any) error {
	return fmt.Errorf("%s=%q: %w", name, raw, fmt.Errorf(format, args...))
}

// complain is badValue for a key of this row, which may hold a secret.
func (s *setting) complain(key, raw string, cause error) error {
	if s.kind == password {
		return fmt.Errorf("%s: %w", key, cause)
	}
	return badValue(key, raw, "%w", cause)
}

// parse reads and checks a raw value.
func (s *setting) parse(raw string) (value, error) { return s.parseKey(s.name, raw) }

// parseKey is parse for the setting's name or for an override of it.
func (s *setting) parseKey(key, raw string) (value, error) {
	v, err := parseAs(s.kind, strings.TrimSpace(raw))
	if err == nil && s.limit.check != nil {
		err = s.limit.check(v)
	}
	if err != nil {
		return value{}, s.complain(key, raw, err)
	}
	return v, nil
}

func (s *setting) defaultValue() value {
	if s.def == noDefault {
		return value{}
	}
	v, _ := parseAs(s.kind, s.def) // A test checks every default.
	return v
}

func parseAs(kind kmsg.ConfigType, raw string) (value, error) {
	switch kind {
	case boolean:
		word := strings.ToLower(raw)
		if word != "true" && word != "false" {
			return value{}, errors.New("must be true or false")
		}
		return value{set: true, text: word}, nil
	case short:
		return parseWhole(raw, 16)
	case integer:
		return parseWhole(raw, 32)
	case long:
		return parseWhole(raw, 64)
	case double:
		return parseDouble(raw)
	case list:
		items := distinct(splitList(raw))
		return value{set: true, text: strings.Join(items, ","), items: items}, nil
	default:
		return value{set: true, text: raw}, nil
	}
}

func parseWhole(raw string, bits int) (value, error) {
	n, err := strconv.ParseInt(raw, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return value{}, fmt.Errorf("does not fit in %d bits", bits)
	case err != nil:
		return value{}, errors.New("must be a whole number")
	}
	return numberValue(n), nil
}

func parseDouble(raw string) (value, error) {
	if n := len(raw); n > 1 && strings.ContainsAny(raw[n-1:], "dDfF") {
		raw = raw[:n-1] // Java's literals may end in a type letter.
	}
	f, err := strconv.ParseFloat(raw, 64)
	if err != nil {
		return value{}, errors.New("must be a number")
	}
	return value{set: true, text: formatDouble(f), fraction: f}, nil
}

// formatDouble prints as Java does, since tools compare the text.
func formatDouble(f float64) string {
	format := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, 64), "E")
	if !strings.ContainsAny(digits, ".NI") { // NaN and Inf take no point.
		digits += ".0"
	}
	if !scientific {
		return digits
	}
	power, _ := strconv.Atoi(exponent)
	return digits + "E" + strconv.Itoa(power)
}

func splitList(raw string) []string {
	if strings.TrimSpace(raw) == "" {
		return nil
	}
	items := strings.Split(raw, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// distinct drops repeats in place and keeps the order.
func distinct(items []string) []string {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(items, func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
