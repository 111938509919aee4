package controller

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// Refusal returns the answer to a request of Handle's that failed as a whole.
// Where the answer has a code for each topic, partition or resource, each carries err.
// Any other API, which only a faulty peer would send here, gets an empty answer.
func Refusal(req kmsg.Request, err error) kmsg.Response {
	resp := refuseAdmin(req, err)
	if resp == nil {
		resp = refuseBroker(req, wire.ErrorCode(err))
	}
	resp.SetVersion(req.GetVersion())
	return resp
}

func refuseAdmin(req kmsg.Request, err error) kmsg.Response {
	code, message := wire.ErrorCode(err), wire.ErrorMessage(err)
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		return &kmsg.CreateTopicsResponse{Topics: each(req.Topics, func(t kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
			return refusedTopic(t.Topic, err)
		})}
	case *kmsg.CreatePartitionsRequest:
		return &kmsg.CreatePartitionsResponse{Topics: each(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) kmsg.CreatePartitionsResponseTopic {
			return growthAnswer(t.Topic, err)
		})}
	case *kmsg.DeleteTopicsRequest:
		return &kmsg.DeleteTopicsResponse{Topics: refuseEach(topicRefs(req), topicRef.answer, err)}
	case *kmsg.AlterConfigsRequest:
		return &kmsg.AlterConfigsResponse{Resources: refuseEach(req.Resources, replaceAnswer, err)}
	case *kmsg.IncrementalAlterConfigsRequest:
		return &kmsg.IncrementalAlterConfigsResponse{Resources: refuseEach(req.Resources, editAnswer, err)}
	case *kmsg.ElectLeadersRequest:
		return &kmsg.ElectLeadersResponse{ErrorCode: code, Topics: each(req.Topics, func(t kmsg.ElectLeadersRequestTopic) kmsg.ElectLeadersResponseTopic {
			return kmsg.ElectLeadersResponseTopic{Topic: t.Topic, Partitions: refuseEach(t.Partitions, electionAnswer, err)}
		})}
	case *kmsg.AlterPartitionAssignmentsRequest:
		return refuseReassignments(req, err)
	case *kmsg.ListPartitionReassignmentsRequest:
		return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: code, ErrorMessage: message}
	case *kmsg.UpdateFeaturesRequest:
		return &kmsg.UpdateFeaturesResponse{ErrorCode: code, ErrorMessage: message}
	case *kmsg.CreateACLsRequest:
		return &kmsg.CreateACLsResponse{Results: refuseEach(req.Creations, creationAnswer, err)}
	case *kmsg.DeleteACLsRequest:
		return &kmsg.DeleteACLsResponse{Results: refuseEach(req.Filters, deletionAnswer, err)}
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return refuseScram(req, err)
	case *kmsg.AlterClientQuotasRequest:
		return &kmsg.AlterClientQuotasResponse{Entries: refuseEach(req.Entries, quotaAnswer, err)}
	case *peer.TokenRequest:
		return &peer.TokenResponse{Result: peer.ResultOf(err)}
	case *kmsg.UnregisterBrokerRequest:
		return &kmsg.UnregisterBrokerResponse{ErrorCode: code, ErrorMessage: message}
	}
	return nil
}

func refuseReassignments(req *kmsg.AlterPartitionAssignmentsRequest, err error) kmsg.Response {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.ErrorCode, resp.ErrorMessage = wire.ErrorCode(err), wire.ErrorMessage(err)
	for _, t := range req.Topics {
		answers := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			answers.Partitions = append(answers.Partitions, reassignmentAnswer(p.Partition, err))
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp
}

func refuseBroker(req kmsg.Request, code int16) kmsg.Response {
	switch req.(type) {
	case *kmsg.BrokerRegistrationRequest:
		return &kmsg.BrokerRegistrationResponse{ErrorCode: code, BrokerEpoch: -1}
	case *kmsg.BrokerHeartbeatRequest:
		return &kmsg.BrokerHeartbeatResponse{ErrorCode: code, IsFenced: true}
	case *kmsg.AlterPartitionRequest:
		return &kmsg.AlterPartitionResponse{ErrorCode: code}
	case *kmsg.AllocateProducerIDsRequest:
		return &kmsg.AllocateProducerIDsResponse{ErrorCode: code}
	case *peer.ReplicaReportRequest:
		return &peer.ReplicaReportResponse{ErrorCode: code}
	}
	return req.ResponseKind()
}

func each[T, A any](items []T, answer func(T) A) []A {
	answers := make([]A, len(items))
	for i, item := range items {
		answers[i] = answer(item)
	}
	return answers
}

func refuseEach[T, A any](items []T, answer func(T, error) A, err error) []A {
	return each(items, func(item T) A { return answer(item, err) })
}
