package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/order"
)

const (
	// habit is how often a client must meet what may also happen once to a healthy one.
	habit = 3
	// A coordinator is missing for moments after each failover, while clients ask quickly.
	coordinatorTries, coordinatorWait = 10, 10 * time.Second
)

// checkClients reads what the brokers remember of their clients.
func (x *exam) checkClients(brokers []*endpoint) {
	const what = "Other clients' TLS errors, logins, denials, rebalances and failed requests"
	var entries []incident.Entry
	for _, broker := range brokers {
		switch {
		case broker.noDigest != nil:
			x.skip("%s at %s: %v.", what, broker.addr, broker.noDigest)
		case broker.digest == nil:
			x.skip("%s: only Klamm brokers keep them, and this is another kind.", what)
		case broker.digest.WithheldFrom != "":
			x.skip("%s: %q needs Describe on the cluster to see them.", what, broker.digest.WithheldFrom)
		default:
			entries = append(entries, broker.digest.Entries...)
		}
	}
	for _, e := range merged(entries) {
		if e.Last <= x.Since && matters(e) {
			x.add(x.diagnose(e))
		}
	}
}

// merged adds up what one client has met on several brokers. The newest come first.
func merged(entries []incident.Entry) (sums []incident.Entry) {
	order.SortStable(entries, func(a, b incident.Entry) int { return cmp.Compare(a.Last, b.Last) })
	places := make(map[incident.Entry]int)
	for _, e := range entries {
		key := e
		key.Count, key.First, key.Last, key.Member, key.API = 0, 0, 0, "", 0
		if i, ok := places[key]; ok {
			sums[i].Count, sums[i].First = sums[i].Count+e.Count, max(sums[i].First, e.First)
		} else {
			places[key], sums = len(sums), append(sums, e)
		}
	}
	return sums
}

func matters(e incident.Entry) bool {
	switch e.Kind {
	case incident.TLSOnPlaintext, incident.PlaintextOnTLS, incident.Handshake, incident.Login, incident.Unserved, incident.Denied:
		return true
	case incident.Failed:
		switch err := kerr.TypedErrorForCode(e.Code); {
		case err == kerr.CoordinatorNotAvailable:
			return e.Count >= coordinatorTries && e.First-e.Last >= coordinatorWait
		case err == nil, err.Retriable, err == kerr.InvalidProducerEpoch, err == kerr.ProducerFenced:
		case e.API == kmsg.Produce.Int16():
			return true // Records were lost.
		}
	}
	return e.Count >= habit
}

func (x *exam) diagnose(e incident.Entry) Finding {
	f := Finding{Subject: clientName(e.Client)}
	on := " on listener " + e.Client.Listener
	switch e.Kind {
	case incident.TLSOnPlaintext:
		f.Kind, f.Problem, f.Advice = TLS, "It speaks TLS"+on+", which is plaintext", usePlaintext
	case incident.PlaintextOnTLS:
		f.Kind, f.Problem, f.Advice = TLS, "It speaks plaintext"+on+", which wants TLS", useTLS
	case incident.Handshake:
		f.Kind, f.Problem, f.Advice = TLS, "It fails to connect"+on+": "+e.Detail, checkTrust
	case incident.Login:
		f.Kind, f.Problem, f.Advice = Login, "Its login fails"+on+": "+e.Detail, checkLogin
	case incident.Denied:
		f = x.denial(e)
	case incident.Left, incident.Silent, incident.Late, incident.Rejoined:
		f = rebalance(e)
	case incident.Failed:
		f.Kind, f.Advice = ClientError, incident.Advice(e.Code)
		f.Problem = fmt.Sprintf("%s is answered with %s", kmsg.NameForKey(e.API), cmp.Or(kerr.TypedErrorForCode(e.Code), kerr.UnknownServerError).Message)
		if e.Name != "" {
			f.Problem += " for " + resourceName(e)
		}
	case incident.Unserved:
		f.Kind, f.Problem = ClientError, "It is cut off"+on+": "+e.Detail
		f.Advice = "Upgrade the client, or let it negotiate versions instead of assuming an old broker's. Only admin tools may use a controller's port."
	default:
		f.Kind, f.Problem = ClientError, "It is refused or held back"+on+": "+e.Detail
		f.Advice = "Change the client, or raise the limit that is named. The broker's log has each case."
	}
	f.Problem += " (" + occurrences(e) + ")."
	return f
}

func (x *exam) denial(e incident.Entry) Finding {
	operation := strings.ReplaceAll(strings.ToLower(e.Operation.String()), "_", "-")
	f := Finding{Kind: MissingACL, Subject: clientName(e.Client), Problem: fmt.Sprintf("It is denied %s on %s", operation, resourceName(e))}
	if e.ByDenyRule {
		f.Advice = "A Deny rule forbids that, and beats every Allow. Find it, and delete it if it is not meant."
		f.Command = x.command([]string{"acl", "list"})
		return f
	}
	f.Advice = "If it should be allowed, add that ACL."
	switch {
	case e.Operation == kmsg.ACLOperationDescribe && e.Resource != kmsg.ACLResourceTypeCluster:
		f.Advice += " Producers go on to need write, and consumers read; each includes describe."
	case e.Operation == kmsg.ACLOperationIdempotentWrite:
		f.Advice += " Write on the producer's topic does as well, and it needs that anyway."
	}
	resource := []string{"--" + strings.ReplaceAll(resourceWord(e.Resource), " ", "-"), e.Name}
	if e.Resource == kmsg.ACLResourceTypeCluster {
		resource = resource[:1]
	}
	// The client chooses the names, and must not be able to make the command grant more.
	// The command has no flag for ACLs on users.
	if e.Inexact || e.Name == "" || e.Name == "*" || e.Client.Principal == "User:*" || e.Resource == kmsg.ACLResourceTypeUser {
		return f
	}
	f.Command = x.command(slices.Concat([]string{"acl", "add", "--principal", e.Client.Principal, "--operation", operation}, resource))
	return f
}

func rebalance(e incident.Entry) Finding {
	f := Finding{Kind: Rebalancing, Subject: resourceName(e)}
	switch e.Kind {
	case incident.Silent:
		f.Problem = fmt.Sprintf("sends no heartbeat for its session timeout of %v, and is evicted", e.Timeout)
		f.Advice = "Look for crashes, long pauses or a bad network there, or raise its session timeout."
	case incident.Late:
		f.Problem = fmt.Sprintf("does not do its part of a rebalance within %v, and is evicted", e.Timeout)
		f.Advice = "It is busy between polls or in its rebalance callback. Lower max.poll.records, or raise max.poll.interval.ms."
	case incident.Rejoined:
		f.Problem = "asks for a rebalance though no member has come or gone"
		f.Advice = "Subscribe once, rather than in a loop. A pattern also rebalances for each new topic that it matches."
	default:
		f.Problem = "leaves and joins again"
		f.Advice = "If it restarts, give it a group.instance.id. If it is slow between polls, lower max.poll.records, or raise max.poll.interval.ms."
	}
	f.Problem = fmt.Sprintf("The group keeps rebalancing because %s, last as member %q, %s", clientName(e.Client), e.Member, f.Problem)
	if e.Detail != "" {
		f.Problem += fmt.Sprintf(", saying %q", e.Detail)
	}
	return f
}

func clientName(c incident.Client) string {
	switch {
	case c.ID != "" && c.Principal != "":
		return fmt.Sprintf("client %q of %q at %s", c.ID, c.Principal, c.Host)
	case c.ID != "":
		return fmt.Sprintf("client %q at %s", c.ID, c.Host)
	case c.Principal != "":
		return fmt.Sprintf("%q at %s", c.Principal, c.Host)
	}
	return "a client at " + c.Host
}

func resourceWord(resource kmsg.ACLResourceType) string {
	return strings.ReplaceAll(strings.ToLower(resource.String()), "_", " ")
}

func resourceName(e incident.Entry) string {
	if e.Resource == kmsg.ACLResourceTypeCluster {
		return "the cluster"
	}
	return fmt.Sprintf("%s %q", resourceWord(e.Resource), e.Name)
}

func occurrences(e incident.Entry) string {
	if e.Count == 1 {
		return fmt.Sprintf("once, %v ago", rounded(e.Last))
	}
	return fmt.Sprintf("%d times in %v, last %v ago", e.Count, rounded(e.First-e.Last), rounded(e.Last))
}
