package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A loginModule is an entry of a JAAS configuration: CLASS FLAG [KEY=VALUE]... ;
type loginModule struct {
	class   string
	options map[string]string
}

// jaasParser reads Java's syntax for login modules. Its errors give a line and
// quote nothing, since any word may be a password.
type jaasParser struct {
	rest string
	line int
	err  error
}

func newJAASParser(text string) *jaasParser {
	return &jaasParser{rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), line: 1}
}

// parseJAASModule reads a value of sasl.jaas.config.
func parseJAASModule(text string) (loginModule, error) {
	p := newJAASParser(text)
	module := p.module()
	if p.more() {
		p.want("the end after one login module")
	}
	return module, p.err
}

// parseJAASFile reads sections of the form NAME { MODULE... };
func parseJAASFile(text string) (map[string][]loginModule, error) {
	p, sections := newJAASParser(text), map[string][]loginModule{}
	for p.more() {
		name := p.text("the name of a section")
		if _, repeated := sections[name]; repeated {
			p.want("a section with a new name")
		}
		p.expect("{")
		var modules []loginModule
		for p.more() && !strings.HasPrefix(p.rest, "}") {
			modules = append(modules, p.module())
		}
		p.expect("}")
		p.expect(";")
		sections[name] = modules
	}
	return sections, p.err
}

func (p *jaasParser) module() loginModule {
	const flags = "required, requisite, sufficient or optional"
	module := loginModule{class: p.text("the class of a login module"), options: map[string]string{}}
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.text(flags))) {
		p.want(flags)
	}
	for p.more() && !strings.HasPrefix(p.rest, ";") {
		key := p.text(`an option or ";"`)
		p.expect("=")
		module.options[key] = p.text("a value, best in quotes,")
	}
	p.expect(";")
	return module
}

// want records the first error, and ends the input.
func (p *jaasParser) want(what string) {
	if p.err == nil {
		p.err = fmt.Errorf("expected %s in line %d", what, p.line)
	}
	p.rest = ""
}

func (p *jaasParser) take(n int) (taken string) {
	taken, p.rest = p.rest[:n], p.rest[n:]
	p.line += strings.Count(taken, "\n")
	return taken
}

func isJAASSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// more skips spaces and comments, and reports whether anything follows.
func (p *jaasParser) more() bool {
	for {
		p.take(len(p.rest) - len(strings.TrimLeftFunc(p.rest, isJAASSpace)))
		switch {
		case strings.HasPrefix(p.rest, "//"):
			comment, _, _ := strings.Cut(p.rest, "\n")
			p.take(len(comment))
		case strings.HasPrefix(p.rest, "/*"):
			if end := strings.Index(p.rest[2:], "*/"); end >= 0 {
				p.take(end + 4)
			} else {
				p.want("the end of a comment that starts")
			}
		default:
			return p.rest != ""
		}
	}
}

func (p *jaasParser) expect(mark string) {
	if p.more() && strings.HasPrefix(p.rest, mark) {
		p.take(len(mark))
	} else {
		p.want(strconv.Quote(mark))
	}
}

// text reads a word or a quoted string.
func (p *jaasParser) text(what string) string {
	if p.more() && (p.rest[0] == '"' || p.rest[0] == '\'') {
		return p.quoted()
	}
	end := strings.IndexFunc(p.rest, func(r rune) bool { return isJAASSpace(r) || strings.ContainsRune(`"'=;{}/`, r) })
	if end < 0 {
		end = len(p.rest)
	}
	if end == 0 {
		p.want(what)
	}
	return p.take(end)
}

func (p *jaasParser) quoted() string {
	quote := p.take(1)
	var text strings.Builder
	for {
		end := strings.IndexAny(p.rest, quote+"\\\n")
		if end < 0 || p.rest[end] == '\n' {
			p.want("a closing quote")
			return ""
		}
		text.WriteString(p.take(end))
		if p.take(1) == quote {
			return text.String()
		}
		text.WriteString(p.escaped())
	}
}

// escaped reads what follows a backslash, as java.io.StreamTokenizer does.
func (p *jaasParser) escaped() string {
	for digits := min(3, len(p.rest)); digits > 0; digits-- {
		if code, err := strconv.ParseUint(p.rest[:digits], 8, 8); err == nil {
			p.take(digits)
			return string(rune(code))
		}
	}
	r, size := utf8.DecodeRuneInString(p.rest)
	literal := p.take(size)
	if i := strings.IndexRune("abfnrtv", r); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return literal
}
