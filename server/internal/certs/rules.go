package certs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// rules turn a subject into a user's name. The first that matches decides.
type rules []rule

// A rule is RULE:pattern/replacement/[L|U], or DEFAULT as the zero value.
type rule struct {
	pattern  *regexp.Regexp
	whole    *regexp.Regexp // the pattern, anchored
	template string         // for regexp.Expand
	// tail is what Java adds for a last, empty match, which package regexp skips.
	tail    string
	setCase func(string) string
}

func parseRules(text string) (parsed rules, err error) {
	for {
		if text = strings.TrimLeftFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }); text == "" {
			return parsed, nil
		}
		var r rule
		if body, ok := strings.CutPrefix(text, "RULE:"); ok {
			r, text, err = parseRule(body)
		} else if text, ok = strings.CutPrefix(text, "DEFAULT"); !ok {
			err = errors.New("must be DEFAULT or RULE:pattern/replacement/[L|U]")
		}
		if text = strings.TrimSpace(text); err == nil && text != "" && text[0] != ',' {
			err = fmt.Errorf("is followed by %q, where a comma belongs", text)
		}
		if err != nil {
			return nil, fmt.Errorf("rule %d %w", len(parsed)+1, err)
		}
		parsed = append(parsed, r)
	}
}

func parseRule(text string) (r rule, rest string, err error) {
	pattern, text, _ := cutAtSlash(text)
	replacement, rest, ok := cutAtSlash(text)
	if !ok {
		return r, "", errors.New("must be RULE:pattern/replacement/[L|U], with both slashes")
	}
	if r.pattern, err = regexp.Compile(pattern); err == nil {
		r.whole, err = regexp.Compile(`\A(?:` + pattern + `)\z`)
	}
	if err != nil {
		return r, "", fmt.Errorf("has a pattern that Klamm cannot read (it has no look-around or back references): %w", err)
	}
	if r.template, err = template(replacement, r.pattern); err != nil {
		return r, "", err
	}
	if atEnd, err := regexp.Compile(`\Ax(?:` + pattern + `)\z`); err == nil && atEnd.MatchString("x") {
		r.tail = atEnd.ReplaceAllString("x", r.template)
	}
	if rest, ok = strings.CutPrefix(rest, "L"); ok {
		r.setCase = strings.ToLower
	} else if rest, ok = strings.CutPrefix(rest, "U"); ok {
		r.setCase = strings.ToUpper
	}
	return r, rest, nil
}

// cutAtSlash passes over escaped slashes.
func cutAtSlash(text string) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '/':
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

// template translates Java's replacement syntax.
func template(replacement string, pattern *regexp.Regexp) (string, error) {
	var out strings.Builder
	for rest := replacement; rest != ""; {
		c := rest[0]
		rest = rest[1:]
		switch {
		case c == '\\' && rest != "":
			out.WriteString(strings.ReplaceAll(rest[:1], "$", "$$"))
			rest = rest[1:]
		case c != '$':
			out.WriteByte(c)
		case rest != "" && rest[0] >= '0' && rest[0] <= '9':
			var reference string
			reference, rest = groupReference(rest, pattern.NumSubexp())
			out.WriteString(reference)
		default:
			name, after, closed := strings.Cut(rest, "}")
			name, opened := strings.CutPrefix(name, "{")
			if !opened || !closed || pattern.SubexpIndex(name) < 0 {
				return "", errors.New(`has a $ that names no group; write \$ for the sign itself`)
			}
			out.WriteString("${" + name + "}")
			rest = after
		}
	}
	return out.String(), nil
}

// groupReference takes as many digits as still name a group. Kafka keeps a
// reference to no group as text.
func groupReference(digits string, groups int) (reference, rest string) {
	group, rest := int(digits[0]-'0'), digits[1:]
	if group > groups {
		return "$$", digits
	}
	for rest != "" && rest[0] >= '0' && rest[0] <= '9' && group*10+int(rest[0]-'0') <= groups {
		group, rest = group*10+int(rest[0]-'0'), rest[1:]
	}
	return "${" + strconv.Itoa(group) + "}", rest
}

func (rs rules) apply(subject string) (user string, ok bool) {
	for _, r := range rs {
		if r.pattern == nil {
			return subject, true
		}
		if r.whole.MatchString(subject) {
			return r.replace(subject), true
		}
	}
	return "", false
}

func (r rule) replace(subject string) string {
	user := r.pattern.ReplaceAllString(subject, r.template)
	if matches := r.pattern.FindAllStringIndex(subject, -1); matches[len(matches)-1][0] < len(subject) {
		user += r.tail
	}
	if r.setCase != nil {
		return r.setCase(user)
	}
	return user
}
