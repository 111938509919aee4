package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/loglevel"
	"github.com/klamm-broker/klamm/wire"
)

// rootLogger is a node's only logger.
const rootLogger = "root"

func (a *admin) describeLoggers(ctx context.Context, node string) ([]config.Entry, error) {
	if err := a.checkIsThisNode(node); err != nil {
		return nil, err
	}
	return []config.Entry{{
		Name: rootLogger, Value: new(a.logLevel.Get(ctx)), Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig,
		Doc: "The lowest level that this node logs, until it restarts.",
	}}, nil
}

// alterLoggers needs no controller, so it also works while there is none.
func (a *admin) alterLoggers(resources []kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) (answers []kmsg.IncrementalAlterConfigsResponseResource) {
	named := make(map[string]int)
	for _, r := range resources {
		named[r.ResourceName]++
	}
	for _, r := range resources {
		err := a.checkLoggerEdits(r)
		if named[r.ResourceName] > 1 {
			err = wire.Errorf(kerr.InvalidRequest, "the request names the resource more than once")
		}
		if err == nil && !validateOnly && len(r.Configs) > 0 {
			a.logLevel.Set(*r.Configs[0].Value)
		}
		answers = append(answers, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
		})
	}
	return answers
}

func (a *admin) checkLoggerEdits(r kmsg.IncrementalAlterConfigsRequestResource) error {
	named := make(map[string]bool)
	for _, e := range r.Configs {
		if named[e.Name] || e.Value == nil && e.Op != kmsg.IncrementalAlterConfigOpDelete {
			return wire.Errorf(kerr.InvalidRequest, "the logger %q is named twice, or its level is null", e.Name)
		}
		named[e.Name] = true
	}
	if err := a.checkIsThisNode(r.ResourceName); err != nil {
		return err
	}
	for _, e := range r.Configs {
		switch {
		case e.Op != kmsg.IncrementalAlterConfigOpSet && (e.Op != kmsg.IncrementalAlterConfigOpDelete || e.Name == rootLogger):
			return wire.Errorf(kerr.InvalidRequest, "the level of %q can only be set", e.Name)
		case e.Name != rootLogger:
			return wire.Errorf(kerr.InvalidConfig, "there is no logger %q; Klamm has only %q", e.Name, rootLogger)
		case !slices.Contains(loglevel.Names(), *e.Value):
			return wire.Errorf(kerr.InvalidConfig, "the level %q is none of %v", *e.Value, loglevel.Names())
		}
	}
	return nil
}
