package guard

import (
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/control"
)

// Handler serves the request that a rule was given, as the rule has left it.
type Handler func() kmsg.Response

// Rule is the permission that an API needs. The zero value is no rule at all.
type Rule struct {
	// Needs is for the manual.
	Needs  string
	screen func(c Caller, req kmsg.Request, serve Handler) kmsg.Response
}

// Apply answers req, with the help of serve as far as the caller is allowed.
func (r Rule) Apply(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
	if r.screen == nil {
		return serve()
	}
	return r.screen(c, req, serve)
}

// Open is for an API that every client may use.
func Open() Rule { return Rule{Needs: "None"} }

// InHandler is for an API whose handler asks the Caller itself, because what is
// to be checked shows only as the request is served.
func InHandler(needs string) Rule { return Rule{Needs: needs} }

// Then applies next to what r lets through.
func (r Rule) Then(next Rule) Rule {
	return Rule{r.Needs + "; " + next.Needs, func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		return r.Apply(c, req, func() kmsg.Response { return next.Apply(c, req, serve) })
	}}
}

// Unless waives r for a caller that may do op on the cluster.
func (r Rule) Unless(op kmsg.ACLOperation) Rule {
	return Rule{r.Needs + ", or " + needs(op, "the", Cluster), func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		if c.May(op, Cluster, "") {
			return serve()
		}
		return r.Apply(c, req, serve)
	}}
}

// On needs op on the cluster, or on the one resource of a type that a request
// names. Without it the whole request is refused.
func On(resource kmsg.ACLResourceType, op kmsg.ACLOperation) Rule {
	return Rule{needs(op, "the", resource), func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		var name string
		if resource != Cluster {
			name = nameIn(fieldsOf(req), resource)
		}
		if err := c.Check(op, resource, name); err != nil {
			return refusal(req, err)
		}
		return serve()
	}}
}

// OnEach needs op on each resource of a type that a request lists. Those without
// it are refused, and the others served.
func OnEach(resource kmsg.ACLResourceType, op kmsg.ACLOperation) Rule {
	return eachOf(needs(op, "each", resource), listFields[resource], func(c Caller, entry reflect.Value) error {
		return c.checkEntry(op, resource, entry)
	})
}

// eachOf checks the entries of the list that a request and its answer hold under one of those names.
func eachOf(needs string, names []string, check func(Caller, reflect.Value) error) Rule {
	return Rule{needs, func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		list := field(fieldsOf(req), names...)
		removed := sift(list, func(entry reflect.Value) error { return check(c, entry) })
		// An answer with a code of its own may yet have something to say about the whole request.
		resp := req.ResponseKind()
		if len(removed) == 0 || list.Len() > 0 || field(fieldsOf(resp), "ErrorCode").IsValid() {
			resp = serve()
		}
		if !failed(fieldsOf(resp)) {
			removed.restore(field(fieldsOf(resp), names...))
		}
		return resp
	}}
}

func (c Caller) checkEntry(op kmsg.ACLOperation, resource kmsg.ACLResourceType, entry reflect.Value) error {
	if id := field(entry, "TopicID"); id.IsValid() && !id.IsZero() {
		return c.CheckTopicID(op, id.Interface().([16]byte))
	}
	return c.Check(op, resource, nameIn(entry, resource))
}

func failed(answer reflect.Value) bool {
	code := field(answer, "ErrorCode")
	return code.IsValid() && code.Int() != 0
}

// typed makes a rule for one API.
func typed[R kmsg.Request, A kmsg.Response](needs string, screen func(c Caller, req R, serve func() A) A) Rule {
	return Rule{needs, func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		return screen(c, req.(R), func() A { return serve().(A) })
	}}
}

func needs(op kmsg.ACLOperation, which string, resource kmsg.ACLResourceType) string {
	return word(op) + " on " + which + " " + strings.ReplaceAll(strings.ToLower(resource.String()), "_", " ")
}

// refusedByController are the APIs whose refusals have a shape of their own, which
// the controller knows already.
var refusedByController = []kmsg.Key{
	kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
}

// refusal returns the answer to a request that is refused as a whole.
func refusal(req kmsg.Request, err error) kmsg.Response {
	if slices.Contains(refusedByController, kmsg.Key(req.Key())) {
		return control.Refusal(req, err)
	}
	resp, asked := req.ResponseKind(), fieldsOf(req)
	if moves, ok := req.(*kmsg.AlterReplicaLogDirsRequest); ok { // Its answer has no level for folders.
		var all kmsg.AlterReplicaLogDirsRequestDir
		for _, dir := range moves.Dirs {
			all.Topics = append(all.Topics, dir.Topics...)
		}
		asked = reflect.ValueOf(all)
	}
	mirror(fieldsOf(resp), asked, err)
	return resp
}
