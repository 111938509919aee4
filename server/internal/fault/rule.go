// Package fault keeps the rules by which dev mode makes clients' requests fail, and
// decides what they do to a request. Package api carries that out.
//
// Set.mu is a leaf lock.
package fault

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// Rule says which requests to hit, how, and for how long.
type Rule struct {
	// A request must match each of these that is given. API is a name or a number.
	API, Topic, ClientID string

	// Error is a code's name or number. At most one of Error, Drop and LoseAck may
	// be set, and Delay comes before it.
	Error   string
	Delay   time.Duration
	Drop    bool
	LoseAck bool

	// The rule ends after Count hits or after For, whichever is given and comes first.
	Count int
	For   time.Duration
}

// FieldError refuses a rule. Field is in lower case with underscores: "client_id".
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return "fault rule: " + e.Field + ": " + e.Problem }

func wrong(field, format string, args ...any) error {
	return &FieldError{field, fmt.Sprintf(format, args...)}
}

// anyAPI is the key of a rule that names none.
const anyAPI kmsg.Key = -1

// checked is a rule that is known to be sound, with its names spelt in one way.
type checked struct {
	Rule
	key  kmsg.Key
	code *kerr.Error // nil without Error
}

func check(r Rule) (c checked, err error) {
	// A blank is kept, and so refused: without it the rule would hit everything.
	trim := func(text string) string { return cmp.Or(strings.TrimSpace(text), text) }
	r.API, r.Topic, r.Error = trim(r.API), trim(r.Topic), trim(r.Error)
	if r.API == "" && r.LoseAck {
		r.API = kmsg.Produce.Name()
	}
	c = checked{Rule: r, key: anyAPI}
	if r.API != "" {
		if c.key, err = parseAPI(r.API); err != nil {
			return c, err
		}
		c.API = c.key.Name()
	}
	if r.Error != "" {
		if c.code, err = parseCode(r.Error); err != nil {
			return c, err
		}
		c.Error = nameOf(c.code)
	}
	if err := c.checkMatch(); err != nil {
		return c, err
	}
	return c, c.checkEffect()
}

func (c *checked) checkMatch() error {
	switch {
	case len(c.ClientID) > math.MaxInt16:
		return wrong("client_id", "it is longer than a request can hold")
	case isOwn(c.ClientID):
		return wrong("client_id", "%q is Klamm's own, and faults never hit it", c.ClientID)
	case c.Topic == "":
		return nil
	case c.key != anyAPI && !HasTopics(c.key):
		return wrong("topic", "%s is not answered topic by topic; match it by client_id", c.API)
	case c.code != nil && slices.Contains(requestCodes, c.code):
		return wrong("topic", "%s is about a whole request, not one topic", c.Error)
	}
	if err := metadata.CheckTopicName(c.Topic); err != nil {
		return wrong("topic", "%v", err)
	}
	return nil
}

func (c *checked) checkEffect() error {
	switch {
	case c.Delay < 0:
		return wrong("delay", "%v is negative", c.Delay)
	case c.Count < 0:
		return wrong("count", "%d is negative", c.Count)
	case c.For < 0:
		return wrong("for", "%v is negative", c.For)
	case c.Drop && c.code != nil:
		return wrong("drop", "a dropped connection carries no error; give one of the two")
	case c.LoseAck && (c.Drop || c.code != nil):
		return wrong("lose_ack", "the write is to succeed, so it cannot go with error or drop")
	case !c.ends() && c.Delay == 0:
		return wrong("error", "the rule does nothing; give error, delay, drop or lose_ack")
	}
	return nil
}

// ends reports whether the rule decides how a request ends, and does not just delay it.
func (c *checked) ends() bool { return c.code != nil || c.Drop || c.LoseAck }

// fold lets NotCoordinator, not-coordinator and NOT_COORDINATOR be one name.
func fold(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(name))
}

func parseAPI(text string) (kmsg.Key, error) {
	number, notNumber := strconv.Atoi(text)
	name := fold(text)
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		named := name == fold(key.Name()) || name == fold(kafkaAPINames[key]) && name != ""
		switch {
		case key.Request() == nil, !named && (notNumber != nil || number != int(key)):
		case slices.Contains(clientAPIs, key):
			return key, nil
		default:
			return 0, wrong("api", "faults do not hit %s: it is part of a login, is sent only by nodes, or is not served", key.Name())
		}
	}
	return 0, wrong("api", "there is no API %.100q; give a name such as Produce, Fetch or OffsetCommit, or its number", text)
}

func parseCode(text string) (*kerr.Error, error) {
	const highest = 255
	number, notNumber := strconv.Atoi(text)
	name := fold(text)
	for code := int16(-1); code <= highest; code++ {
		known := kerr.TypedErrorForCode(code)
		if known == nil || known.Code != code {
			continue
		}
		if notNumber == nil && number == int(code) || name == fold(known.Message) || name == fold(nameOf(known)) {
			return known, nil
		}
	}
	return nil, wrong("error", "there is no error %.100q; give a name such as NOT_LEADER_OR_FOLLOWER, or its number", text)
}

// nameOf is the name that Kafka gives a code today.
func nameOf(code *kerr.Error) string {
	if code == kerr.NotLeaderForPartition {
		return "NOT_LEADER_OR_FOLLOWER"
	}
	return code.Message
}
