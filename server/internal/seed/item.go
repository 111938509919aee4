package seed

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNameBytes is the controller's bound on the names in users and ACLs.
const maxNameBytes = 1024

// A place is where something stands in a file.
type place struct {
	file  string
	line  int
	field string
}

func (p place) errorf(format string, args ...any) error {
	where := fmt.Sprintf("%s line %d", p.file, p.line)
	if p.field != "" {
		where += ", " + p.field
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// A document keeps the first fault that reading it meets. After that, lists seem
// empty and values are zero, so that readers need no check at each step.
type document struct {
	name string
	err  error
}

// An item is a YAML node, with the way to it. A field that was left out has no node.
// Scalars are read from their text as typed, never from the type that YAML would guess.
type item struct {
	doc    *document
	node   *yaml.Node
	parent *item
	key    string // in a mapping
	index  int    // in a list, from 1
	// secret keeps the file's words out of messages: any may be part of a mistyped password.
	secret bool
}

func (it *item) child(node *yaml.Node, key string, index int) *item {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return &item{doc: it.doc, node: node, parent: it, key: key, index: index, secret: it.secret}
}

func (it *item) path() string {
	switch {
	case it.parent == nil:
		return ""
	case it.index > 0:
		return fmt.Sprintf("%s[%d]", it.parent.path(), it.index-1)
	}
	key := fmt.Sprintf("%.60q", it.key)
	if key == `"`+it.key+`"` && it.key != "" {
		key = it.key
	}
	return strings.TrimPrefix(it.parent.path()+"."+key, ".")
}

func (it *item) place() place {
	written := it
	for written.node == nil {
		written = written.parent
	}
	return place{it.doc.name, written.node.Line, it.path()}
}

func (it *item) fail(format string, args ...any) {
	if it.doc.err == nil {
		it.doc.err = it.place().errorf(format, args...)
	}
}

func (it *item) given() bool { return it.node != nil }

func (it *item) isNull() bool { return it.node == nil || it.node.Tag == "!!null" }

// is also refuses tags, since a value that starts with ! loses its first word to one.
func (it *item) is(kind yaml.Kind) bool {
	if it.doc.err != nil || it.node == nil {
		return false
	}
	if it.node.Style&yaml.TaggedStyle != 0 && it.node.Tag != "!!str" {
		it.fail("a value that starts with ! has a YAML tag, which has no meaning here; put text in quotes")
		return false
	}
	return it.node.Kind == kind
}

// entries yields those of a list. A list that is left out or blank has none.
func (it *item) entries() iter.Seq[*item] {
	return func(yield func(*item) bool) {
		if it.isNull() {
			return
		}
		if !it.is(yaml.SequenceNode) {
			it.fail(`must be a list, whose entries each start with "- "`)
		}
		for i, node := range it.node.Content {
			if it.doc.err != nil || !yield(it.child(node, "", i+1)) {
				return
			}
		}
	}
}

// oneOrMore takes a lone value for a list of one.
func (it *item) oneOrMore() iter.Seq[*item] {
	if it.is(yaml.SequenceNode) {
		return it.entries()
	}
	return slices.Values([]*item{it})
}

// pairs returns a mapping's values in order, and then those merged in with <<.
func (it *item) pairs() []*item {
	if !it.is(yaml.MappingNode) {
		it.fail("must be a mapping of `name: value` pairs, with a space after each colon")
		return nil
	}
	var own, merged []*item
	lines := make(map[string]int)
	for pair := range slices.Chunk(it.node.Content, 2) {
		key := it.child(pair[0], "", 0)
		if key.node.Kind != yaml.ScalarNode {
			it.failAt(pair[0], "a key must be text; put a value that starts with { or [ in quotes")
			return nil
		}
		value := it.child(pair[1], key.node.Value, 0)
		if line, repeated := lines[value.key]; repeated {
			it.failAt(pair[0], "%s is on line %d already", it.describeKey(value.key), line)
			return nil
		}
		lines[value.key] = pair[0].Line
		if key.node.Tag != "!!merge" {
			own = append(own, value)
			continue
		}
		for source := range value.oneOrMore() {
			merged = append(merged, source.pairs()...)
		}
	}
	for _, value := range merged {
		if _, overridden := lines[value.key]; !overridden {
			lines[value.key], own = value.node.Line, append(own, it.child(value.node, value.key, 0))
		}
	}
	return own
}

// failAt blames the mapping, on the line of one of its nodes.
func (it *item) failAt(node *yaml.Node, format string, args ...any) {
	there := *it
	there.node = node
	there.fail(format, args...)
}

func (it *item) describeKey(key string) string {
	if it.secret {
		return "this key"
	}
	return fmt.Sprintf("the key %.60q", key)
}

// fields are the values of a mapping whose keys are known.
type fields struct {
	mapping *item
	values  map[string]*item
}

func (it *item) fields(known ...string) fields {
	f := fields{it, make(map[string]*item)}
	for _, value := range it.pairs() {
		name := strings.ToLower(value.key)
		switch {
		case !slices.Contains(known, name):
			it.failAt(it.keyOf(value), "%s is not one of %s", it.describeKey(value.key), strings.Join(known, ", "))
		case f.values[name] != nil:
			it.failAt(it.keyOf(value), "%s is given twice", name)
		}
		f.values[name] = value
	}
	return f
}

// keyOf returns the node of a value's key, or for a merged value its own.
func (it *item) keyOf(value *item) *yaml.Node {
	for pair := range slices.Chunk(it.node.Content, 2) {
		if pair[0].Value == value.key {
			return pair[0]
		}
	}
	return value.node
}

func (f fields) get(name string) *item {
	if value := f.values[name]; value != nil {
		return value
	}
	return f.mapping.child(nil, name, 0)
}

func (f fields) need(name string) *item {
	value := f.get(name)
	if !value.given() {
		value.fail("is missing")
	}
	return value
}

// text returns a scalar as it was typed: no, 007 and 1.10 stay what they are.
func (it *item) text() string {
	switch {
	case !it.is(yaml.ScalarNode):
		it.fail("must be text; put it in quotes if it starts with { or [")
	case it.isNull():
		it.fail("has no value; put it in quotes if it is empty, ~ or null, or starts with # or &")
	default:
		return it.node.Value
	}
	return ""
}

// name returns text that is neither empty nor long.
func (it *item) name() string {
	name := it.text()
	if name == "" || len(name) > maxNameBytes {
		it.fail("must have 1 to %d bytes", maxNameBytes)
	}
	return name
}

// number returns a whole number in the range, and least after a fault.
func (it *item) number(least, most int) int {
	n, err := strconv.Atoi(strings.TrimSpace(it.text()))
	if err != nil || n < least || n > most {
		it.fail("must be a whole number from %d to %d", least, most)
		return least
	}
	return n
}
