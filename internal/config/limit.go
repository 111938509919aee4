package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A limit narrows what a setting's type allows. The zero value allows all.
type limit struct {
	allows string // for the manual and for errors
	check  func(value) error
}

func only(allows string, ok func(value) bool) limit {
	return limit{allows, func(v value) error {
		if !ok(v) {
			return errors.New("must be " + allows)
		}
		return nil
	}}
}

func atLeast(least int64) limit {
	return only(fmt.Sprint("at least ", least), func(v value) bool { return v.number >= least })
}

func between(least, most int64) limit {
	return only(fmt.Sprint("from ", least, " to ", most), func(v value) bool {
		return v.number >= least && v.number <= most
	})
}

// internalPartitions leaves room for the topic and its settings among the 10,000
// things that one request may create.
var internalPartitions = between(1, 9990)

func oneOf(words ...string) limit {
	return only("one of "+strings.Join(words, ", "), func(v value) bool { return slices.Contains(words, v.text) })
}

func someOf(words ...string) limit {
	return only("any of "+strings.Join(words, ", "), func(v value) bool {
		return !slices.ContainsFunc(v.items, func(item string) bool { return !slices.Contains(words, item) })
	})
}

func anyCase(words ...string) limit {
	return only("one of "+strings.Join(words, ", "), func(v value) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, v.text) })
	})
}

// stockClass allows only the classes of Kafka's whose work Klamm does itself.
func stockClass(classes ...string) limit {
	known := only(strings.Join(classes, " or ")+", because "+noPlugins, func(v value) bool { return v.text == "" || slices.Contains(classes, v.text) })
	return limit{"`" + strings.Join(classes, "`, `") + "`", known.check}
}

// fixedAt allows only the value that asks for nothing which Klamm lacks.
func fixedAt(allowed, lacking string) limit {
	return limit{"only " + allowed, func(v value) error {
		if v.text != allowed {
			return fmt.Errorf("must be %s, because Klamm has no %s", allowed, lacking)
		}
		return nil
	}}
}

var (
	// segmentSize also binds the settings that internal topics are created with.
	segmentSize = atLeast(1 << 20)

	ratio     = only("from 0 to 1", func(v value) bool { return !(v.fraction < 0) && !(v.fraction > 1) })
	gzipLevel = only("from 1 to 9, or -1", func(v value) bool { return v.number == -1 || v.number >= 1 && v.number <= 9 })
	notZero   = only("positive, or negative for no limit", func(v value) bool { return v.number != 0 })
	noBlanks  = only("a list with no empty item", func(v value) bool { return len(v.items) > 0 && !slices.Contains(v.items, "") })
	replicas  = only("PARTITION:BROKER pairs, or *", func(v value) bool {
		_, ok := parseReplicaSet(v.items)
		return ok
	})
)
