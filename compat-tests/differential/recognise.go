package differential

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// explain returns the entry that covers a difference, or nil.
func explain(d difference) *deliberate {
	for _, known := range slices.Concat(deliberates, freeChoices) {
		if known.covers != nil && known.covers(d) {
			return known
		}
	}
	return nil
}

// avoided returns the entry that keeps a request from being sent, or nil.
func avoided(req kmsg.Request, topics []kmsg.MetadataResponseTopic) *deliberate {
	for _, known := range deliberates {
		if known.avoids != nil && known.avoids(req, topics) {
			return known
		}
	}
	return nil
}

// ending returns the entry for which a sequence ends after an exchange, or nil.
func ending(x *exchange) *deliberate {
	for _, known := range deliberates {
		if known.ends != nil && known.ends(x) {
			return known
		}
	}
	return nil
}

// in tells whether the difference is in one of these fields of an API's answer.
func (d difference) in(api kmsg.Key, paths ...string) bool {
	return d.req.Key() == api.Int16() && slices.Contains(paths, d.path)
}

// concerns tells whether the difference is within an entry of one of these names.
func (d difference) concerns(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(d.where, "["+strconv.Quote(name)+"]") })
}

// after tells whether the sequence has had such an exchange, this one included.
func (d difference) after(such func(*exchange) bool) bool {
	for x := d.exchange; x != nil; x = x.previous {
		if such(x) {
			return true
		}
	}
	return false
}

func is(api kmsg.Key) func(*exchange) bool {
	return func(x *exchange) bool { return x.req.Key() == api.Int16() }
}

// isBelow compares two rendered numbers that are not negative.
func isBelow(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }

// repeatsIn tells whether one of a request's lists with these names has two entries for one thing.
func repeatsIn(req kmsg.Request, names ...string) (repeats bool) {
	walk(req, func(f field) {
		if !isList(f.Value) || !slices.Contains(names, f.name) {
			return
		}
		seen := map[string]bool{}
		for _, entry := range entries(f.Value) {
			repeats = repeats || seen[key(entry)]
			seen[key(entry)] = true
		}
	})
	return repeats
}

// anyNumber tells whether a message has such a number in a field of that name.
func anyNumber(message any, name string, such func(int64) bool) (found bool) {
	walk(message, func(f field) { found = found || f.name == name && f.CanInt() && such(f.Int()) })
	return found
}
