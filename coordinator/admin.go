package coordinator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/sharegroup"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// DescribeGroups describes classic groups, in the request's order. It leaves
// their authorized operations unset.
func (c *Coordinator) DescribeGroups(ctx context.Context, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	outcomes := forGroups(ctx, c, req.Groups, func(m *machine, _ *shard.Step, i int) (kmsg.DescribeGroupsResponseGroup, error) {
		if g, ok := as[*classic.Group](m, req.Groups[i]); ok {
			return g.Describe(), nil
		}
		return describeMissing(req.Groups[i], req.Version), nil
	})
	resp := &kmsg.DescribeGroupsResponse{Version: req.Version}
	for i, o := range outcomes {
		if o.err != nil {
			o.value = kmsg.NewDescribeGroupsResponseGroup()
			o.value.Group, o.value.ErrorCode = req.Groups[i], wire.ErrorCode(o.err)
		}
		resp.Groups = append(resp.Groups, o.value)
	}
	return resp
}

func describeMissing(id string, version int16) kmsg.DescribeGroupsResponseGroup {
	d := kmsg.NewDescribeGroupsResponseGroup()
	d.Group, d.State = id, "Dead"
	if version >= 6 {
		err := wire.Errorf(kerr.GroupIDNotFound, "there is no classic group %q", id)
		d.ErrorCode, d.ErrorMessage = wire.ErrorCode(err), wire.ErrorMessage(err)
	}
	return d
}

// ListGroups lists the groups that this broker coordinates, by id.
func (c *Coordinator) ListGroups(ctx context.Context, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	states := newFilter(req.StatesFilter, func(s string) string { return strings.ToLower(strings.TrimSpace(s)) })
	types := newFilter(req.TypesFilter, strings.ToLower)
	var replies []*shard.Reply[[]kmsg.ListGroupsResponseGroup]
	for sh := range c.shards.All() {
		replies = append(replies, shard.Call(sh, func(m *machine, _ *shard.Step) (found []kmsg.ListGroupsResponseGroup, _ error) {
			for _, g := range m.groups {
				if summary := g.members.Summary(); states.admits(summary.GroupState) && types.admits(summary.GroupType) {
					found = append(found, summary)
				}
			}
			return found, nil
		}))
	}
	resp := &kmsg.ListGroupsResponse{Version: req.Version}
	for _, reply := range replies {
		found, err := reply.Wait(ctx)
		if err != nil && !errors.Is(err, kerr.NotCoordinator) {
			return &kmsg.ListGroupsResponse{Version: req.Version, ErrorCode: wire.ErrorCode(err)}
		}
		resp.Groups = append(resp.Groups, found...)
	}
	order.Sort(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return resp
}

// filter is a set of lower-case names. An empty one admits all.
type filter map[string]bool

func newFilter(names []string, normalize func(string) string) filter {
	f := make(filter)
	for _, name := range names {
		f[normalize(name)] = true
	}
	return f
}

func (f filter) admits(name string) bool { return len(f) == 0 || f[strings.ToLower(name)] }

// DeleteGroups deletes empty groups with their offsets. It answers once for each id.
func (c *Coordinator) DeleteGroups(ctx context.Context, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	seen := make(map[string]bool)
	ids := slices.DeleteFunc(slices.Clone(req.Groups), func(id string) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
	outcomes := forGroups(ctx, c, ids, func(m *machine, s *shard.Step, i int) (none struct{}, _ error) {
		return none, m.deleteGroup(s, ids[i])
	})
	resp := &kmsg.DeleteGroupsResponse{Version: req.Version}
	for i, o := range outcomes {
		if errors.Is(o.err, errShareStateRemains) {
			o.err = c.deleteShareGroup(ctx, ids[i])
		}
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: ids[i], ErrorCode: wire.ErrorCode(o.err)})
	}
	return resp
}

func (m *machine) deleteGroup(s *shard.Step, id string) error {
	g := m.groups[id]
	if g == nil {
		return kerr.GroupIDNotFound
	}
	if err := g.members.CheckDelete(); err != nil {
		return err
	}
	if shared, ok := g.members.(*sharegroup.Group); ok && len(shared.Listed()) > 0 {
		return errShareStateRemains
	}
	return m.delete(s, id, g)
}
