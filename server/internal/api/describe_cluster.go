package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
)

const (
	endpointBroker     = 1
	endpointController = 2
)

func (b *Broker) describeCluster(_ context.Context, call *session.Request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	switch req.EndpointType {
	case endpointBroker:
	case endpointController:
		resp.ErrorCode, resp.ErrorMessage = kerr.MismatchedEndpointType.Code, new("this is a broker's listener, not a controller's")
		return resp
	default:
		resp.ErrorCode, resp.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("the endpoint type is neither broker (1) nor controller (2)")
		return resp
	}
	dir := b.directory(b.Views.View().Image, call.Client)
	resp.ClusterID = dir.image.ClusterID()
	resp.ControllerID = dir.controllerID(b.Node.ID)
	resp.ClusterAuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, kmsg.ACLResourceTypeCluster)
	for _, broker := range dir.image.Brokers() {
		if at, ok := dir.lookup(broker); ok && (!broker.Fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack, IsFenced: broker.Fenced,
			})
		}
	}
	return resp
}
