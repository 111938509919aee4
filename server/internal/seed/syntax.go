package seed

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxWeight bounds a document with its aliases written out. A node weighs its
	// text and nodeWeight, so that no file without aliases comes near.
	maxWeight  = 64 << 20
	nodeWeight = 8
)

// parseYAML returns the root of the file's only document.
func parseYAML(name string, saved []byte) (*item, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	lines := slices.Collect(strings.Lines(text))
	if at := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }); at >= 0 {
		return nil, place{file: name, line: at + 1}.errorf("the text is not UTF-8; save the file as UTF-8")
	}
	roots, err := documents(text)
	if err != nil {
		return nil, explainSyntax(name, lines, err)
	}
	root := &item{doc: &document{name: name}}
	switch len(roots) {
	case 0:
		return root, nil
	case 1:
		root.node = roots[0]
	default:
		return nil, place{file: name, line: roots[1].Line}.errorf("this is a second YAML document; a seed is one, so remove the --- above")
	}
	s := scale{anchored: make(map[*yaml.Node]int)}
	if heavy := s.weigh(root.node); heavy != nil {
		return nil, place{file: name, line: heavy.Line}.errorf("with its aliases written out, the seed would pass %d MiB", maxWeight>>20)
	}
	return root, nil
}

// documents returns the first two that are not empty.
func documents(text string) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for len(roots) < 2 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// explainSyntax finds the line at fault as the first with which the text fails in
// the same way. The library names no line, or that of the enclosing block.
func explainSyntax(name string, lines []string, fault error) error {
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, err := documents(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == fault.Error()
	})
	// Pasted from a web page, a no-break space makes a key into text, and a later line fail.
	if pasted := slices.IndexFunc(lines[:at+1], func(line string) bool {
		return strings.Contains(line, ":\u00a0") || strings.Contains(indentation(line), "\u00a0")
	}); pasted >= 0 {
		return place{file: name, line: pasted + 1}.errorf("this line has a no-break space (U+00A0) where YAML needs a plain one")
	}
	problem := strings.TrimPrefix(fault.Error(), "yaml: ")
	if strings.HasPrefix(problem, "line ") {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	switch {
	case strings.Contains(indentation(lines[at]), "\t"):
		problem = "YAML does not indent with tabs; use spaces"
	case strings.HasPrefix(problem, "unknown anchor"): // its name may be a password
		problem = "a value that starts with * is an alias, and no anchor has that name; put text in quotes"
	default:
		problem = "this is not YAML (" + problem + "); check the indentation, and put text with special characters in quotes"
	}
	return place{file: name, line: at + 1}.errorf("%s", problem)
}

func indentation(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t-\u00a0"))]
}

// A scale adds up a document's weight without writing its aliases out.
type scale struct {
	total    int
	anchored map[*yaml.Node]int
}

// weigh returns the node at which the total passes maxWeight, or nil.
func (s *scale) weigh(n *yaml.Node) (heavy *yaml.Node) {
	before := s.total
	s.total += nodeWeight + len(n.Value)
	if n.Kind == yaml.AliasNode {
		weight, complete := s.anchored[n.Alias]
		if !complete { // it lies within what it names
			return n
		}
		s.total += weight
	}
	if s.total > maxWeight {
		return n
	}
	for _, child := range n.Content {
		if heavy := s.weigh(child); heavy != nil {
			return heavy
		}
	}
	if n.Anchor != "" {
		s.anchored[n] = s.total - before
	}
	return nil
}
