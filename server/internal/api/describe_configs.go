package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func (a *admin) describeConfigs(ctx context.Context, _ *session.Request, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	view := a.view()
	resp := kmsg.NewPtrDescribeConfigsResponse()
	unknown := slices.IndexFunc(req.Resources, func(r kmsg.DescribeConfigsRequestResource) bool { return !isResourceType(r.ResourceType) })
	for _, r := range req.Resources {
		asked := r
		if unknown >= 0 {
			asked = req.Resources[unknown] // As in Kafka, its refusal is that of them all.
		}
		entries, err := a.configsOf(ctx, view, asked.ResourceType, asked.ResourceName)
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorMessage: new("")}
		if err != nil {
			answer.ErrorCode, answer.ErrorMessage = wire.ErrorCode(err), wire.ErrorMessage(err)
		}
		for _, entry := range entries {
			if len(r.ConfigNames) == 0 || slices.Contains(r.ConfigNames, entry.Name) {
				answer.Configs = append(answer.Configs, describedConfig(req, entry))
			}
		}
		resp.Resources = append(resp.Resources, answer)
	}
	return resp
}

func isResourceType(kind kmsg.ConfigResourceType) bool {
	switch kind {
	case kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
		kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig:
		return true
	}
	return false
}

func (a *admin) configsOf(ctx context.Context, view *reconcile.View, kind kmsg.ConfigResourceType, name string) ([]config.Entry, error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		topic := view.Image.Topic(name)
		if topic == nil {
			return nil, wire.Errorf(kerr.TypedErrorForCode(missingTopicCode(name)), "there is no topic %q", name)
		}
		return view.Settings.DescribeTopic(topic.Configs), nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			return view.Settings.DescribeCluster(), nil
		}
		if err := a.checkIsThisNode(name); err != nil {
			return nil, err
		}
		return view.Settings.DescribeBroker(), nil
	case kmsg.ConfigResourceTypeBrokerLogger:
		return a.describeLoggers(ctx, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		if name == "" {
			return nil, wire.Errorf(kerr.InvalidRequest, "the group id is empty")
		}
		return view.Settings.DescribeGroup(view.Image.GroupConfigs(name)), nil
	default:
		return nil, wire.Errorf(kerr.InvalidRequest, "only topics, groups, brokers and loggers have settings, not resource type %d", kind)
	}
}

func describedConfig(req *kmsg.DescribeConfigsRequest, entry config.Entry) kmsg.DescribeConfigsResponseResourceConfig {
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name: entry.Name, Value: entry.Value, Source: entry.Source,
		ReadOnly: entry.ReadOnly, IsSensitive: entry.Sensitive, ConfigType: entry.Type,
	}
	if req.IncludeDocumentation {
		described.Documentation = &entry.Doc
	}
	if req.IncludeSynonyms {
		for _, s := range entry.Synonyms {
			described.ConfigSynonyms = append(described.ConfigSynonyms,
				kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: s.Name, Value: s.Value, Source: s.Source})
		}
	}
	return described
}

func (b *Broker) listConfigResources(_ context.Context, _ *session.Request, req *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	if req.Version == 0 {
		return resp // v0 lists client metrics subscriptions, of which there are none
	}
	for _, kind := range req.ResourceTypes {
		if !isResourceType(kmsg.ConfigResourceType(kind)) {
			resp.ErrorCode = kerr.UnsupportedVersion.Code
			return resp
		}
	}
	list := func(kind kmsg.ConfigResourceType, name string) {
		if len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind)) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	image := b.Views.View().Image
	for _, broker := range image.Brokers() {
		list(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(broker.ID)))
		list(kmsg.ConfigResourceTypeBrokerLogger, strconv.Itoa(int(broker.ID)))
	}
	for _, group := range image.ConfiguredGroups() {
		list(kmsg.ConfigResourceTypeGroupConfig, group)
	}
	for topic := range image.Topics() {
		list(kmsg.ConfigResourceTypeTopic, topic.Name)
	}
	return resp
}
