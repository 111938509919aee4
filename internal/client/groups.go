package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/order"
)

// The types of group that are described in ways of their own.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer"
	ShareGroup    = "share"
)

// GroupSummary is what listing tells about a group.
type GroupSummary struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

// Group is a group of any type, with its members and its lag.
type Group struct {
	GroupSummary
	Assignor   string         `json:"assignor"`
	Lag        *int64         `json:"lag"` // the sum of those that are known, or nil if none is
	Members    []Member       `json:"members"`
	Partitions []PartitionLag `json:"partitions"`
}

// Member is one client in a group.
type Member struct {
	ID         string      `json:"id"`
	InstanceID *string     `json:"instance_id"`
	ClientID   string      `json:"client_id"`
	Host       string      `json:"host"`
	Partitions []Partition `json:"partitions"`
}

// PartitionLag is how far a group has come in a partition. What is not known is nil.
type PartitionLag struct {
	Partition
	Offset  *int64   `json:"offset"` // committed, or a share group's start offset
	End     *int64   `json:"end"`
	Lag     *int64   `json:"lag"`
	Members []string `json:"members"` // ids; more than one only in a share group
}

// ListGroups lists the groups that the user may see, by name. If some brokers
// fail, it returns the others' groups with the error.
func ListGroups(ctx context.Context, cl *kgo.Client) ([]GroupSummary, error) {
	listed, err := kadm.NewClient(cl).ListGroups(ctx)
	groups := []GroupSummary{}
	for _, g := range listed.Sorted() {
		groups = append(groups, GroupSummary{g.Group, cmp.Or(strings.ToLower(g.GroupType), ClassicGroup), g.State, g.Coordinator})
	}
	return groups, err
}

// FindGroups is ListGroups for the named groups, or for all. It fails for a
// group that is missing or forbidden, and still returns the others.
func FindGroups(ctx context.Context, cl *kgo.Client, names ...string) ([]GroupSummary, error) {
	listed, listErr := ListGroups(ctx, cl)
	if len(names) == 0 {
		return listed, listErr
	}
	listed = slices.DeleteFunc(listed, func(g GroupSummary) bool { return !slices.Contains(names, g.Name) })
	var err error
	for _, name := range names {
		if slices.ContainsFunc(listed, func(g GroupSummary) bool { return g.Name == name }) {
			continue
		}
		// A listing leaves out what is forbidden, and only asking tells that from missing.
		found := kadm.NewClient(cl).FindGroupCoordinators(ctx, name).Error()
		if !errors.Is(found, kerr.GroupAuthorizationFailed) {
			found = cmp.Or(listErr, Refusal(kerr.GroupIDNotFound, "no such group"))
		}
		err = errors.Join(err, About("group", name, found))
	}
	return listed, err
}

// DescribeGroups describes the named groups, or all, in a fixed number of
// requests. With an error it returns what it could learn.
func DescribeGroups(ctx context.Context, cl *kgo.Client, names ...string) ([]Group, error) {
	listed, err := FindGroups(ctx, cl, names...)
	s := survey{admin: kadm.NewClient(cl), groups: map[string]*surveyed{}, err: err}
	byType := map[string][]string{}
	for _, g := range listed {
		s.groups[g.Name] = &surveyed{Group{GroupSummary: g, Members: []Member{}, Partitions: []PartitionLag{}}, map[Partition]*PartitionLag{}}
		byType[g.Type] = append(byType[g.Type], g.Name)
	}
	for kind, names := range byType {
		switch kind {
		case ClassicGroup:
			s.classicMembers(ctx, names)
		case ConsumerGroup:
			s.consumerMembers(ctx, names)
		case ShareGroup:
			s.shareMembers(ctx, names)
			s.shareOffsets(ctx, names)
			continue
		}
		s.committedOffsets(ctx, names)
	}
	ends := s.ends(ctx, cl)
	groups := make([]Group, len(listed))
	for i, g := range listed {
		groups[i] = s.groups[g.Name].finish(ends)
	}
	return groups, s.err
}

type survey struct {
	admin  *kadm.Client
	groups map[string]*surveyed
	err    error
}

type surveyed struct {
	Group
	partitions map[Partition]*PartitionLag
}

// note keeps the first error. A group that has gone since the listing is none.
func (s *survey) note(err error) {
	if !errors.Is(err, kerr.GroupIDNotFound) {
		s.err = cmp.Or(s.err, err)
	}
}

func (g *surveyed) partition(p Partition) *PartitionLag {
	if g.partitions[p] == nil {
		g.partitions[p] = &PartitionLag{Partition: p, Members: []string{}}
	}
	return g.partitions[p]
}

func (g *surveyed) add(m Member, assigned kadm.TopicsSet) {
	m.Partitions, m.Host = []Partition{}, strings.TrimPrefix(m.Host, "/")
	assigned.Sorted().Each(func(topic string, number int32) {
		p := g.partition(Partition{topic, number})
		m.Partitions, p.Members = append(m.Partitions, p.Partition), append(p.Members, m.ID)
	})
	g.Members = append(g.Members, m)
}

func (s *survey) classicMembers(ctx context.Context, names []string) {
	described, err := s.admin.DescribeGroups(ctx, names...)
	s.note(err)
	for name, d := range described {
		s.note(About("group", name, d.Err))
		g := s.groups[name]
		g.State, g.Assignor = cmp.Or(d.State, g.State), d.Protocol
		for _, m := range d.Members {
			var assigned kadm.TopicsSet
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, t := range assignment.Topics {
					assigned.Add(t.Topic, t.Partitions...)
				}
			}
			g.add(Member{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}, assigned)
		}
	}
}

func (s *survey) consumerMembers(ctx context.Context, names []string) {
	described, err := s.admin.DescribeConsumerGroups(ctx, names...)
	s.note(err)
	for name, d := range described {
		s.note(About("group", name, d.Err))
		g := s.groups[name]
		g.State, g.Assignor = cmp.Or(d.State, g.State), d.AssignorName
		for _, m := range d.Members {
			g.add(Member{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}, m.Assignment)
		}
	}
}

func (s *survey) shareMembers(ctx context.Context, names []string) {
	described, err := s.admin.DescribeShareGroups(ctx, names...)
	s.note(err)
	for name, d := range described {
		s.note(About("group", name, d.Err))
		g := s.groups[name]
		g.State, g.Assignor = cmp.Or(d.GroupState, g.State), d.Assignor
		for _, m := range d.Members {
			g.add(Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}, m.Assignment)
		}
	}
}

func (s *survey) committedOffsets(ctx context.Context, names []string) {
	for name, fetched := range s.admin.FetchManyOffsets(ctx, names...) {
		s.note(About("group", name, fetched.Err))
		fetched.Fetched.Each(func(o kadm.OffsetResponse) {
			if o.Err == nil && o.At >= 0 {
				s.groups[name].partition(Partition{o.Topic, o.Partition}).Offset = &o.At
			}
		})
	}
}

// shareOffsets takes the lag from the broker, which knows the records that are done out of order.
func (s *survey) shareOffsets(ctx context.Context, names []string) {
	described, err := s.admin.DescribeShareGroupOffsets(ctx, names...)
	s.note(err)
	for name, d := range described {
		s.note(About("group", name, d.Err))
		d.Offsets.Each(func(o kadm.ShareOffset) {
			if o.Err != nil || o.StartOffset < 0 {
				return
			}
			p := s.groups[name].partition(Partition{o.Topic, o.Partition})
			if p.Offset = &o.StartOffset; o.Lag >= 0 {
				p.Lag = &o.Lag
			}
		})
	}
}

func (s *survey) ends(ctx context.Context, cl *kgo.Client) map[Partition]int64 {
	names := map[string]bool{}
	for _, g := range s.groups {
		for p := range g.partitions {
			names[p.Topic] = true
		}
	}
	if len(names) == 0 {
		return nil
	}
	topics, err := Topics(ctx, cl, slices.Collect(maps.Keys(names))...)
	if topics == nil { // A deleted or forbidden topic only has no end.
		s.note(err)
	}
	ends, err := Offsets(ctx, cl, topics, End)
	s.note(err)
	return ends
}

func (g *surveyed) finish(ends map[Partition]int64) Group {
	for _, name := range order.Sorted(maps.Keys(g.partitions), Partition.Compare) {
		p := g.partitions[name]
		if p.End = known(ends, name); p.Lag == nil && p.Offset != nil && p.End != nil {
			p.Lag = new(max(0, *p.End-*p.Offset))
		}
		if p.Lag != nil {
			g.Lag = new(*cmp.Or(g.Lag, new(int64)) + *p.Lag)
		}
		g.Partitions = append(g.Partitions, *p)
	}
	order.Sort(g.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return g.Group
}
