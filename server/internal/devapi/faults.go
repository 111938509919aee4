package devapi

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// A code is one of Kafka's, by name or number.
type code string

func (c *code) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, new(int16)) == nil {
		*c = code(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(c))
}

type faultRule struct {
	API      *code     `json:"api,omitempty" doc:"Hits only this API, such as Produce."`
	Topic    *string   `json:"topic,omitempty" doc:"Hits only requests about this topic."`
	ClientID *string   `json:"client_id,omitempty" doc:"Hits only this client.id."`
	Error    *code     `json:"error,omitempty" doc:"Answers with this error, such as NOT_LEADER_OR_FOLLOWER, in place of serving."`
	Delay    *duration `json:"delay,omitempty" doc:"Waits this long first."`
	Drop     bool      `json:"drop,omitempty" doc:"Closes the connection in place of serving."`
	LoseAck  bool      `json:"lose_ack,omitempty" doc:"Serves the request, and closes the connection in place of answering. api is Produce unless given."`
	Count    *int      `json:"count,omitempty" doc:"Ends the rule after this many hits."`
	For      *duration `json:"for,omitempty" doc:"Ends the rule after this long."`
}

type faultStatus struct {
	ID int `json:"id"`
	faultRule
	Hits   int  `json:"hits" doc:"How many requests the rule has hit."`
	Active bool `json:"active" doc:"False once its count or time is used up."`
}

type (
	oneFault struct {
		ID *int `json:"id" doc:"As add-fault gave it."`
	}
	faultWait struct {
		ID      *int     `json:"id" doc:"As add-fault gave it."`
		Hits    int      `json:"hits,omitempty" doc:"The rule's count, or else 1, unless given."`
		Timeout patience `json:"timeout,omitempty"`
	}
)

func (r faultRule) parse() (rule fault.Rule, err error) {
	rule = fault.Rule{
		API: string(orEmpty(r.API)), Topic: orEmpty(r.Topic), ClientID: orEmpty(r.ClientID),
		Error: string(orEmpty(r.Error)), Drop: r.Drop, LoseAck: r.LoseAck,
	}
	if r.Count != nil {
		if rule.Count = *r.Count; rule.Count == 0 {
			return rule, zeroLimit("count")
		}
	}
	if rule.Delay, err = orEmpty(r.Delay).parse("delay"); err != nil {
		return rule, err
	}
	if rule.For, err = orEmpty(r.For).parse("for"); err == nil && r.For != nil && rule.For == 0 {
		err = zeroLimit("for")
	}
	return rule, err
}

// zeroLimit keeps a rule that was asked to hit nothing from hitting for ever.
func zeroLimit(field string) error {
	return web.Errorf(http.StatusBadRequest, "field %q must be above 0; leave it out for no limit", field)
}

func statusOf(s fault.Status) faultStatus {
	var count *int
	if s.Count > 0 {
		count = &s.Count
	}
	return faultStatus{ID: s.ID, Hits: s.Hits, Active: s.Active, faultRule: faultRule{
		API: unlessEmpty(code(s.API)), Topic: unlessEmpty(s.Topic), ClientID: unlessEmpty(s.ClientID), Error: unlessEmpty(code(s.Error)),
		Delay: durationOf(s.Delay), Drop: s.Drop, LoseAck: s.LoseAck, Count: count, For: durationOf(s.For),
	}}
}

func faultRoutes(c *dev.Controls) []route {
	return []route{
		query("add-fault", "Make the requests that match a rule fail", func(_ context.Context, r faultRule) (faultStatus, error) {
			rule, err := r.parse()
			if err != nil {
				return faultStatus{}, err
			}
			status, err := c.AddFault(rule)
			return statusOf(status), err
		}),
		list("faults", "List the fault rules and their hits", func(context.Context) (all []faultStatus, _ error) {
			for _, status := range c.Faults() {
				all = append(all, statusOf(status))
			}
			return all, nil
		}),
		query("wait-fault", "Wait until a fault rule has hit", func(ctx context.Context, r faultWait) (faultStatus, error) {
			status, err := c.WaitFault(ctx, *r.ID, r.Hits)
			return statusOf(status), err
		}),
		action("remove-fault", "Remove a fault rule", func(_ context.Context, r oneFault) error {
			return c.RemoveFault(*r.ID)
		}),
		action("clear-faults", "Remove all fault rules", func(context.Context, nothing) error {
			c.ClearFaults()
			return nil
		}),
	}
}
