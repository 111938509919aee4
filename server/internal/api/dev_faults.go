package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// judge returns nil for a request that no fault hits.
func (b *Broker) judge(call *session.Request, req kmsg.Request) *fault.Verdict {
	if !b.dev.faults.Live() {
		return nil
	}
	r := &fault.Request{Key: kmsg.Key(req.Key()), Version: req.GetVersion(), ClientID: call.Header.ClientID}
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		r.Unanswered = req.Acks == acksNone
	case *kmsg.FetchRequest, *kmsg.AddPartitionsToTxnRequest:
		if onlyNodesSend(req) {
			return nil
		}
	}
	if fault.HasTopics(r.Key) {
		image := b.Views.View().Image
		for _, ref := range append(guard.TopicsOf(req), b.impliedTopics(call, req)...) {
			r.Topics = append(r.Topics, nameOf(image, ref))
		}
		slices.Sort(r.Topics)
		r.Topics = slices.Compact(r.Topics)
	}
	return b.dev.faults.Judge(r)
}

// nameOf is empty for an id that is unknown.
func nameOf(image *metadata.Image, ref guard.TopicRef) string {
	if topic := image.TopicByID(ref.ID); topic != nil {
		return topic.Name
	}
	return ref.Name
}

// impliedTopics are those that a request is about without listing them.
func (b *Broker) impliedTopics(call *session.Request, asked kmsg.Request) (refs []guard.TopicRef) {
	all := false
	switch req := asked.(type) {
	case *kmsg.FetchRequest:
		for _, t := range b.fetchSessions.Kept(req) {
			refs = append(refs, guard.TopicRef(t))
		}
	case *kmsg.ShareFetchRequest:
		for _, id := range b.Shares.SessionPartitions(b.shareClient(call), req) {
			refs = append(refs, guard.TopicRef{ID: id.TopicID})
		}
	case *kmsg.MetadataRequest:
		all = req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	case *kmsg.DescribeTopicPartitionsRequest:
		all = len(req.Topics) == 0
	}
	if all {
		caller := b.Access.Caller(call.Client)
		for topic := range b.Views.View().Image.Topics() {
			if caller.May(guard.Describe, guard.Topic, topic.Name) {
				refs = append(refs, guard.TopicRef{Name: topic.Name})
			}
		}
	}
	return refs
}

// carryOut ends a request as a verdict says.
func (d *Dispatcher) carryOut(ctx context.Context, v *fault.Verdict, r *route, call *session.Request, req kmsg.Request) (kmsg.Response, session.Reply) {
	switch topic, losesAck := v.LosesAck(); {
	case v.Drop != nil:
		return nil, session.Reply{Close: v.Drop}
	case losesAck:
		return d.loseAck(ctx, v, topic, r, call, req)
	case req.Key() == kmsg.ApiVersions.Int16() && errors.Is(v.Whole, kerr.UnsupportedVersion):
		return nil, session.Reply{Response: wire.EncodeResponse(call.Header.CorrelationID, unsupportedAPIVersions(r))}
	case v.Whole != nil:
		return guard.Refuse(req, v.Whole), session.Reply{}
	case v.FailsTopics():
		return d.failTopics(ctx, v, r, call, req)
	}
	return d.guarded(ctx, r, call, req)
}

func (d *Dispatcher) failTopics(ctx context.Context, v *fault.Verdict, r *route, call *session.Request, asked kmsg.Request) (kmsg.Response, session.Reply) {
	image := d.broker.Views.View().Image
	check := func(ref guard.TopicRef) error { return v.TopicError(nameOf(image, ref)) }
	switch req := asked.(type) {
	case *kmsg.ProduceRequest, *kmsg.FetchRequest, *kmsg.ShareFetchRequest, *kmsg.ShareAcknowledgeRequest:
		// These have sessions to keep up, or encode their own answers.
		call.TopicFault = func(name string, id [16]byte) error { return check(guard.TopicRef{Name: name, ID: id}) }
		return d.guarded(ctx, r, call, req)
	case *kmsg.MetadataRequest:
		for _, ref := range d.broker.impliedTopics(call, req) {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &ref.Name})
		}
	case *kmsg.DescribeTopicPartitionsRequest:
		for _, ref := range d.broker.impliedTopics(call, req) {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: ref.Name})
		}
	}
	return guard.RefuseTopics(asked, check, func() kmsg.Response {
		if req, ok := asked.(*kmsg.MetadataRequest); ok && len(req.Topics) == 0 {
			req.Version = max(req.Version, 1) // In v0, no topic means all.
		}
		resp, _ := d.guarded(ctx, r, call, asked)
		return resp
	}), session.Reply{}
}

// loseAck serves a request to its end, and closes the connection in place of the answer.
// It holds the connection's worker, so that no later request is served.
func (d *Dispatcher) loseAck(ctx context.Context, v *fault.Verdict, topic string, r *route, call *session.Request, req kmsg.Request) (kmsg.Response, session.Reply) {
	resp, reply := d.guarded(ctx, r, call, req)
	if reply.Later != nil {
		reply = awaitReply(ctx, reply)
	}
	succeeded := reply.Response != nil
	outcome := resp
	if succeeded && req.Key() == kmsg.Produce.Int16() {
		outcome = decodeAnswer(req, reply.Response)
	}
	if outcome != nil {
		image := d.broker.Views.View().Image
		succeeded = guard.Succeeded(outcome, func(ref guard.TopicRef) bool {
			name := nameOf(image, ref)
			return topic == "" || name == topic || name == "" // as a topic that it has deleted
		})
	}
	lost := v.Settle(succeeded)
	if lost == nil {
		return resp, reply
	}
	if reply.Response != nil {
		reply.Response.Release()
	}
	return nil, session.Reply{Close: lost}
}

// awaitReply gives no answer if the client hangs up first.
func awaitReply(ctx context.Context, reply session.Reply) session.Reply {
	answered := make(chan *wire.Response, 1)
	reply.Later(func(response *wire.Response) { answered <- response })
	select {
	case response := <-answered:
		return session.Reply{Response: response}
	case <-ctx.Done():
		return session.Reply{}
	}
}

// decodeAnswer reads back an answer of this broker's that holds no records.
func decodeAnswer(req kmsg.Request, response *wire.Response) kmsg.Response {
	resp, header := req.ResponseKind(), 8 // the length and the correlation id
	if resp.IsFlexible() {
		header++
	}
	for frame := range response.Parts() {
		_ = resp.ReadFrom(frame[header:])
		break
	}
	return resp
}
