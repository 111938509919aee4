package api

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
)

const (
	endpointBroker     = 1
	endpointController = 2
)

// refuseEndpointType returns nil if the client asks for the kind of listener that it has reached.
func refuseEndpointType(req *kmsg.DescribeClusterRequest, actual int8) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	switch req.EndpointType {
	case actual:
		return nil
	case endpointBroker:
		resp.ErrorCode, resp.ErrorMessage = kerr.MismatchedEndpointType.Code, new("this is a controller's listener, not a broker's")
	case endpointController:
		resp.ErrorCode, resp.ErrorMessage = kerr.MismatchedEndpointType.Code, new("this is a broker's listener, not a controller's")
	default:
		resp.ErrorCode, resp.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("the endpoint type is neither broker (1) nor controller (2)")
	}
	if req.Version == 0 { // which is older than those codes
		resp.ErrorCode = kerr.InvalidRequest.Code
	}
	return resp
}

func (b *Broker) describeCluster(_ context.Context, call *session.Request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	if refusal := refuseEndpointType(req, endpointBroker); refusal != nil {
		return refusal
	}
	resp := kmsg.NewPtrDescribeClusterResponse()
	b.attachDigest(call, req, resp)
	dir := b.directory(b.Views.View().Image, call.Client)
	resp.ClusterID = dir.image.ClusterID()
	resp.ControllerID = dir.controllerID(b.Node.ID)
	resp.ClusterAuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, b.Access.Caller(call.Client), guard.Cluster, "")
	for _, broker := range dir.image.Brokers() {
		if at, ok := dir.lookup(broker); ok && (!broker.Fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack, IsFenced: broker.Fenced,
			})
		}
	}
	return resp
}

func (a *admin) describeControllers(_ context.Context, call *session.Request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	if refusal := refuseEndpointType(req, endpointController); refusal != nil {
		return refusal
	}
	members, activeID := a.control.Controllers()
	if call.Client.Listener != a.node.ControllerListener {
		// Controllers know each other only on the first listener. This one passes requests on.
		members, activeID = []peer.Member{{NodeID: a.node.ID, Addr: call.Client.LocalAddr.String()}}, a.node.ID
	}
	resp := kmsg.NewPtrDescribeClusterResponse()
	resp.EndpointType, resp.ClusterID = endpointController, a.control.Image().ClusterID()
	resp.ClusterAuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, a.access.Caller(call.Client), guard.Cluster, "")
	for _, m := range members {
		host, portText, _ := net.SplitHostPort(m.Addr)
		port, err := strconv.ParseUint(portText, 10, 16)
		// A controller that lost its log is a member twice, until it has replaced itself.
		if err != nil || slices.ContainsFunc(resp.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == m.NodeID }) {
			continue
		}
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: m.NodeID, Host: host, Port: int32(port)})
		if m.NodeID == activeID {
			resp.ControllerID = activeID
		}
	}
	return resp
}
