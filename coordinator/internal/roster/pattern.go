package roster

import (
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// maxPatternSize bounds the letters and operators of a pattern, with its
// repetitions written out. Matching takes time in proportion to that.
const maxPatternSize = 10_000

// pattern is a regular expression that members subscribe to.
type pattern struct {
	re      *regexp.Regexp
	members int
	matched map[string]bool // nil until the first call of follow
}

// CheckPattern says why a pattern cannot be subscribed to, or returns nil.
func CheckPattern(source string) error {
	_, err := compile(source)
	return err
}

func compile(source string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err == nil && size(tree) > maxPatternSize {
		return nil, wire.Errorf(kerr.InvalidRegularExpression, "the pattern is longer than %d once its repetitions are written out", maxPatternSize)
	}
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, wire.Errorf(kerr.InvalidRegularExpression, "the pattern is not valid RE2: %.200q", err.Error())
	}
	re.Longest()
	return re, nil
}

func size(tree *syntax.Regexp) int {
	total := 1
	if tree.Op == syntax.OpLiteral {
		total = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		total += size(sub) * max(1, tree.Min, tree.Max)
	}
	return total
}

// matches is true only for a match of the whole name.
func (p *pattern) matches(name string) bool {
	return p.re != nil && len(p.re.FindString(name)) == len(name)
}

// follow tries only the topics that are new since the image that it last saw.
func (p *pattern) follow(since, im *metadata.Image) {
	if p.matched == nil {
		p.matched, since = make(map[string]bool), nil
	}
	for old, current := range im.ChangedTopics(since) {
		switch {
		case current == nil:
			delete(p.matched, old.Name)
		case old == nil && p.matches(current.Name):
			p.matched[current.Name] = true
		}
	}
}
