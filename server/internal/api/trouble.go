package api

import (
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// attachDigest gives the clients' recent errors to a request that asks for them. They need
// Describe on the cluster, which shows the names of all users, groups and partitions already.
func (b *Broker) attachDigest(call *session.Request, req *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	asked := false
	req.UnknownTags.Each(func(tag uint32, _ []byte) { asked = asked || tag == incident.Tag })
	if !asked {
		return
	}
	digest := incident.Digest{NodeID: b.Node.ID}
	if b.Access.Caller(call.Client).May(guard.Describe, guard.Cluster, "") {
		digest.Entries = b.Access.Review(slices.DeleteFunc(b.Trouble.Recent(), b.mended))
	} else {
		digest.WithheldFrom = call.Client.Principal
	}
	encoded, _ := json.Marshal(digest) // It holds nothing that JSON cannot.
	resp.UnknownTags.Set(incident.Tag, encoded)
}

// subject is the narrowest thing that a failure is about.
func (f failure) subject() (kmsg.ACLResourceType, string) {
	switch {
	case f.topic != "":
		return guard.Topic, f.topic
	case f.transactionalID != "":
		return guard.TransactionalID, f.transactionalID
	default:
		return guard.Group, f.group
	}
}

// mended reports whether an entry is about the lack of a topic that exists by now.
func (b *Broker) mended(e incident.Entry) bool {
	lacked := e.Code == kerr.UnknownTopicOrPartition.Code || e.Operation == guard.Create
	return lacked && e.Resource == guard.Topic && b.Views.View().Image.Topic(e.Name) != nil
}
