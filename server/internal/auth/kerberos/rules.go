package kerberos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A rule is DEFAULT, or RULE:[parts:format](match)s/from/to/g/L.
type rule struct {
	parts       int // 0 for DEFAULT
	format      string
	match, from *regexp.Regexp // may be nil
	to          string
	everywhere  bool
	letterCase  string // "L", "U" or ""
}

const ruleSyntax = `^RULE:\[([12]):([^\]]*)\](\(([^)]*)\))?(s/([^/]*)/([^/]*)/(g?))?/?([LU]?)$`

func parseRules(texts []string) (rules []rule, err error) {
	syntax := regexp.MustCompile(ruleSyntax)
	for _, text := range texts {
		var r rule
		if text != "DEFAULT" {
			fields := syntax.FindStringSubmatch(text)
			if fields == nil {
				return nil, fmt.Errorf("%q is neither DEFAULT nor RULE:[1 or 2:format](match)s/from/to/", text)
			}
			if r, err = newRule(fields); err != nil {
				return nil, fmt.Errorf("%q: %w", text, err)
			}
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func newRule(fields []string) (r rule, err error) {
	r = rule{parts: int(fields[1][0] - '0'), format: fields[2], to: fields[7], everywhere: fields[8] == "g", letterCase: fields[9]}
	if _, err := expand(r.format, make([]string, r.parts+1), false); err != nil {
		return r, err
	}
	if fields[3] != "" {
		if r.match, err = regexp.Compile("^(?:" + fields[4] + ")$"); err != nil {
			return r, err
		}
	}
	if fields[5] != "" {
		if r.from, err = regexp.Compile(fields[6]); err != nil {
			return r, err
		}
		_, err = expand(r.to, make([]string, r.from.NumSubexp()+1), true)
	}
	return r, err
}

// expand puts values in for $0 to $9. With escapes, a backslash makes the next character plain.
func expand(template string, values []string, escapes bool) (string, error) {
	var out strings.Builder
	for i := 0; i < len(template); i++ {
		switch next := template[i+1 : min(i+2, len(template))]; {
		case template[i] == '$':
			n, err := strconv.Atoi(next)
			if err != nil || n >= len(values) {
				return "", fmt.Errorf("a $ in %q is not followed by a number from 0 to %d", template, len(values)-1)
			}
			out.WriteString(values[n])
			i++
		case template[i] == '\\' && escapes:
			out.WriteString(next)
			i++
		default:
			out.WriteByte(template[i])
		}
	}
	return out.String(), nil
}

// localName applies the first rule that fits a principal.
func localName(rules []rule, defaultRealm string, parts []string, realm string) (string, error) {
	principal := strings.Join(parts, "/") + "@" + realm
	if len(parts) != 1 && len(parts) != 2 {
		return "", fmt.Errorf("the principal %q has neither one part nor two", principal)
	}
	for _, r := range rules {
		switch name, fits := r.apply(defaultRealm, parts, realm); {
		case !fits:
		case name == "" || strings.ContainsAny(name, "/@"):
			return "", fmt.Errorf("sasl.kerberos.principal.to.local.rules turns %q into %q, which is not a simple name", principal, name)
		default:
			return name, nil
		}
	}
	return "", fmt.Errorf("no rule of sasl.kerberos.principal.to.local.rules applies to %q", principal)
}

// apply relies on newRule having checked the templates.
func (r rule) apply(defaultRealm string, parts []string, realm string) (name string, fits bool) {
	if r.parts == 0 {
		return parts[0], realm == defaultRealm
	}
	if r.parts != len(parts) {
		return "", false
	}
	name, _ = expand(r.format, append([]string{realm}, parts...), false)
	if r.match != nil && !r.match.MatchString(name) {
		return "", false
	}
	if r.from != nil {
		name = r.substitute(name)
	}
	switch r.letterCase {
	case "L":
		name = strings.ToLower(name)
	case "U":
		name = strings.ToUpper(name)
	}
	return name, true
}

func (r rule) substitute(name string) string {
	count := 1
	if r.everywhere {
		count = -1
	}
	var out strings.Builder
	groups, end := r.from.FindAllStringSubmatch(name, count), 0
	for i, span := range r.from.FindAllStringIndex(name, count) {
		replacement, _ := expand(r.to, groups[i], true)
		out.WriteString(name[end:span[0]] + replacement)
		end = span[1]
	}
	return out.String() + name[end:]
}
