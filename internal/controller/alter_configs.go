package controller

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

const (
	minISRKey = "min.insync.replicas"
	// maxBrokerConfigBytes bounds a broker's settings, which may have any keys.
	// Each change stores them all again.
	maxBrokerConfigBytes = 1 << 20
)

type configEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// An alteration is one resource's part of either kind of request.
type alteration struct {
	resource
	edits   []configEdit
	replace bool // start from no settings
}

func (b *batch) replaceConfigs(req *kmsg.AlterConfigsRequest) kmsg.Response {
	alterations := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		alterations[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, replace: true}
		for _, c := range r.Configs {
			alterations[i].edits = append(alterations[i].edits, configEdit{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, err := range b.alterAll(alterations, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, replaceAnswer(req.Resources[i], err))
	}
	return resp
}

func replaceAnswer(r kmsg.AlterConfigsRequestResource, err error) kmsg.AlterConfigsResponseResource {
	return kmsg.AlterConfigsResponseResource{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
	}
}

func (b *batch) editConfigs(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	alterations := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		alterations[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, edits: r.Configs}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, err := range b.alterAll(alterations, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, editAnswer(req.Resources[i], err))
	}
	return resp
}

func editAnswer(r kmsg.IncrementalAlterConfigsRequestResource, err error) kmsg.IncrementalAlterConfigsResponseResource {
	return kmsg.IncrementalAlterConfigsResponseResource{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
	}
}

// alterAll returns the outcome of each alteration.
func (b *batch) alterAll(alterations []alteration, validateOnly bool) []error {
	before := b.Image
	mentions := tally(alterations, func(a alteration) resource { return a.resource })
	outcomes := make([]error, len(alterations))
	for i, a := range alterations {
		if mentions[a.resource] > 1 {
			outcomes[i] = wire.Errorf(kerr.InvalidRequest, "the request names the resource more than once")
		} else {
			outcomes[i] = b.alter(a)
		}
	}
	if validateOnly {
		b.records = nil
		return outcomes
	}

	// New settings may allow an election or finish a reassignment. Above all, a
	// lower minimum lets high watermarks move, so ELRs must end in the same batch.
	unsettled := func(p *metadata.Partition) bool { return len(p.ISR) < len(p.Replicas) }
	if value := b.Image.ClusterConfigs()[minISRKey]; value != before.ClusterConfigs()[minISRKey] {
		b.clusterMinISR = parseMinISR(b.Settings, value)
		b.revisit(unsettled, nil)
		return outcomes
	}
	for _, t := range b.Image.ChangedTopics(before) {
		b.revisitTopic(t, unsettled, nil)
	}
	return outcomes
}

func (b *batch) alter(a alteration) error {
	mentions := tally(a.edits, func(e configEdit) string { return e.Name })
	for _, e := range a.edits {
		if mentions[e.Name] > 1 {
			return wire.Errorf(kerr.InvalidRequest, "the request names %q more than once", e.Name)
		}
		if e.Value == nil && e.Op != kmsg.IncrementalAlterConfigOpDelete {
			return wire.Errorf(kerr.InvalidRequest, "the value of %q is null", e.Name)
		}
	}
	switch a.kind {
	case kmsg.ConfigResourceTypeTopic:
		return b.alterTopic(a)
	case kmsg.ConfigResourceTypeBroker:
		return b.alterBroker(a)
	case kmsg.ConfigResourceTypeGroupConfig:
		return b.alterGroup(a)
	}
	return wire.Errorf(kerr.InvalidRequest, "resources of type %d have no settings to alter", a.kind)
}

func (b *batch) alterTopic(a alteration) error {
	if _, err := a.edited(config.ScopeTopic, nil); err != nil {
		return err // An edit that fits no topic is reported before a bad name.
	}
	if a.name == "" {
		return wire.Errorf(kerr.InvalidRequest, "the topic name is empty; set defaults for topics on the brokers")
	}
	if err := metadata.CheckTopicName(a.name); err != nil {
		return wire.Errorf(kerr.InvalidTopicException, "%v", err)
	}
	t := b.Image.Topic(a.name)
	var current map[string]string
	if t != nil {
		current = t.Configs
	}
	configs, err := a.applyTo(config.ScopeTopic, current)
	if err != nil {
		return err
	}
	if t == nil {
		return unknownTopic(a.name)
	}
	if !maps.Equal(configs, current) {
		b.stage(metadata.TopicConfigRecord{TopicID: t.ID, Configs: configs})
	}
	return nil
}

func (b *batch) alterBroker(a alteration) error {
	id, scope := metadata.ClusterDefault, config.ScopeCluster
	if a.name != "" {
		n, err := strconv.ParseInt(a.name, 10, 32)
		isNamed := func(m peer.Member) bool { return int64(m.NodeID) == n }
		if err != nil || b.Image.Broker(int32(n)) == nil && !slices.ContainsFunc(b.Controllers, isNamed) {
			return wire.Errorf(kerr.InvalidRequest, "%q is not the id of a registered broker or a controller", a.name)
		}
		id, scope = int32(n), config.ScopeBroker
	}
	current := b.Image.BrokerConfigs(id)
	configs, err := a.applyTo(scope, current)
	if err != nil {
		return err
	}
	size := 0
	for name, value := range configs {
		size += len(name) + len(value)
	}
	if size > maxBrokerConfigBytes {
		return wire.Errorf(kerr.InvalidRequest, "the dynamic settings would take %d bytes; the limit is %d", size, maxBrokerConfigBytes)
	}
	named := slices.ContainsFunc(a.edits, func(e configEdit) bool { return e.Name == minISRKey })
	if _, kept := configs[minISRKey]; !kept && (named || current[minISRKey] != "") {
		return wire.Errorf(kerr.InvalidConfig, "%s can be changed for the whole cluster but not removed: all nodes must agree on it", minISRKey)
	}
	if !maps.Equal(configs, current) {
		b.stage(metadata.BrokerConfigRecord{BrokerID: id, Configs: configs})
	}
	return nil
}

func (b *batch) alterGroup(a alteration) error {
	if a.name == "" {
		return wire.Errorf(kerr.InvalidRequest, "the group id is empty; set defaults for groups on the brokers")
	}
	current := b.Image.GroupConfigs(a.name)
	configs, err := a.edited(config.ScopeGroup, current)
	if err == nil {
		err = configError(b.Settings.ValidateGroup(configs))
	}
	if err != nil || maps.Equal(configs, current) {
		return err
	}
	if current == nil {
		if err := b.checkRoomForGroup(a.name); err != nil {
			return err
		}
	}
	// Staging would copy all groups' settings for each group, and no later step reads them.
	b.records = append(b.records, metadata.GroupConfigRecord{Group: a.name, Configs: configs})
	return nil
}

// checkRoomForGroup bounds settings that need no group to exist.
func (b *batch) checkRoomForGroup(id string) error {
	if err := checkLengths("the group id", id); err != nil {
		return err
	}
	if b.Image.ConfiguredGroupCount()+b.newGroups >= maxConfiguredGroups {
		return errTooMany("groups with settings", maxConfiguredGroups)
	}
	b.newGroups++
	return nil
}

// applyTo returns the resource's whole set of settings after the alteration, if it is valid.
func (a alteration) applyTo(scope config.Scope, current map[string]string) (map[string]string, error) {
	configs, err := a.edited(scope, current)
	if err != nil {
		return nil, err
	}
	return configs, configError(config.Validate(scope, configs))
}

func (a alteration) edited(scope config.Scope, current map[string]string) (map[string]string, error) {
	for _, e := range a.edits {
		if e.Op < kmsg.IncrementalAlterConfigOpSet || e.Op > kmsg.IncrementalAlterConfigOpSubtract {
			return nil, wire.Errorf(kerr.InvalidRequest, "operation %d on %q is unknown", e.Op, e.Name)
		}
	}
	configs := make(map[string]string)
	if !a.replace {
		maps.Copy(configs, current)
	}
	for _, e := range a.edits {
		switch e.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			configs[e.Name] = *e.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(configs, e.Name)
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			list, isSet := configs[e.Name]
			list, err := config.EditList(scope, e.Name, list, isSet, *e.Value, e.Op == kmsg.IncrementalAlterConfigOpSubtract)
			if err != nil {
				return nil, configError(err)
			}
			configs[e.Name] = list
		}
		// DescribeConfigs could not carry a longer value.
		if len(configs[e.Name]) > math.MaxInt16 {
			return nil, wire.Errorf(kerr.InvalidConfig, "the value of %q would exceed %d bytes", e.Name, math.MaxInt16)
		}
	}
	return configs, nil
}

// configError gives an error of the config package its Kafka code.
func configError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, config.ErrNotDynamic):
		return wire.Errorf(kerr.InvalidRequest, "%v", err)
	}
	return wire.Errorf(kerr.InvalidConfig, "%v", err)
}
