package control

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
	"github.com/klamm-broker/klamm/wire"
)

// Refusal returns the response to a request for Do that failed as a whole.
func Refusal(req kmsg.Request, err error) kmsg.Response {
	code, message, version := wire.ErrorCode(err), wire.ErrorMessage(err), req.GetVersion()
	switch req.(type) {
	case *kmsg.DescribeQuorumRequest:
		return &kmsg.DescribeQuorumResponse{Version: version, ErrorCode: code, ErrorMessage: message}
	case *kmsg.AddRaftVoterRequest:
		return &kmsg.AddRaftVoterResponse{Version: version, ErrorCode: code, ErrorMessage: message}
	case *kmsg.RemoveRaftVoterRequest:
		return &kmsg.RemoveRaftVoterResponse{Version: version, ErrorCode: code, ErrorMessage: message}
	case *kmsg.UnregisterControllerRequest:
		return &kmsg.UnregisterControllerResponse{Version: version, ErrorCode: code, ErrorMessage: message}
	default:
		return controller.Refusal(req, err)
	}
}

// voterAnswer puts a change's result in a response, unless the attempt failed.
func voterAnswer(req kmsg.Request, result error) (kmsg.Response, error) {
	if errors.Is(result, kerr.NotController) || errors.Is(result, kerr.NetworkException) {
		return nil, result
	}
	return Refusal(req, result), nil
}

func (n *Node) checkVoterRequest(clusterID *string, nodeID int32, directory [16]byte) error {
	if clusterID != nil {
		if err := n.checkClusterID(*clusterID); err != nil {
			return err
		}
	}
	if nodeID < 0 || directory == [16]byte{} {
		return wire.Errorf(kerr.InvalidRequest, "a voter is named by a node id that is not negative and a directory id that is not zero")
	}
	return nil
}

// confirmedProgress is as new as the request that asks for it.
func (n *Node) confirmedProgress(ctx context.Context, term uint64) ([]quorum.Progress, error) {
	if err := n.quorum.Confirm(ctx, term); err != nil {
		return nil, errNotController()
	}
	progress, err := n.quorum.Progress(ctx, term)
	if err != nil {
		return nil, errNotController()
	}
	return progress, nil
}

// settledProgress waits until each voter either answers or counts as silent. A
// leader takes over once a majority has answered, before it hears the rest.
func (n *Node) settledProgress(ctx context.Context, term uint64) ([]quorum.Progress, error) {
	for pause := firstPause; ; pause = nextPause(pause) {
		progress, err := n.confirmedProgress(ctx, term)
		if !slices.ContainsFunc(progress, func(p quorum.Progress) bool { return p.Voter && p.Awaited }) {
			return progress, err
		}
		sleep(ctx, pause)
	}
}

// addVoter promotes a controller that follows the log. It keeps the address that
// the controller gave for itself, at which it is known to answer.
func (n *Node) addVoter(ctx context.Context, term uint64, repeat bool, req *kmsg.AddRaftVoterRequest) error {
	if err := n.checkVoterRequest(req.ClusterID, req.VoterID, req.VoterDirectoryID); err != nil {
		return err
	}
	if name := n.options.Node.ControllerListener; !slices.ContainsFunc(req.Listeners, func(l kmsg.AddRaftVoterRequestListener) bool {
		return strings.EqualFold(l.Name, name)
	}) {
		return wire.Errorf(kerr.InvalidRequest, "the new voter has no endpoint for the quorum's listener %q", name)
	}
	patience := min(time.Duration(req.TimeoutMillis)*time.Millisecond, n.static.QuorumRequestTimeout)
	for deadline := time.Now().Add(patience); ; sleep(ctx, longestPause) {
		progress, err := n.confirmedProgress(ctx, term)
		if err != nil {
			return err
		}
		members := membersOf(progress)
		if voter, found := voterOf(members, req.VoterID); found {
			if repeat && voter.Directory == req.VoterDirectoryID {
				return nil
			}
			return wire.Errorf(kerr.DuplicateVoter, "node %d is already a voter, with the directory id %s", voter.NodeID, idText(voter.Directory))
		}
		for _, p := range progress {
			if p.NodeID == req.VoterID && p.Directory == req.VoterDirectoryID && p.CaughtUp {
				p.Voter = true
				return attemptError(n.quorum.Reconfigure(ctx, term, members, with(members, p.Member)))
			}
		}
		if time.Now().After(deadline) {
			return wire.Errorf(kerr.RequestTimedOut, "no controller with the node id %d and the directory id %s is running and has caught up with the metadata log",
				req.VoterID, idText(req.VoterDirectoryID))
		}
	}
}

// removeVoter leaves a voter that still answers as a follower with no vote.
func (n *Node) removeVoter(ctx context.Context, term uint64, repeat bool, req *kmsg.RemoveRaftVoterRequest) error {
	if err := n.checkVoterRequest(req.ClusterID, req.VoterID, req.VoterDirectoryID); err != nil {
		return err
	}
	progress, err := n.settledProgress(ctx, term)
	if err != nil {
		return err
	}
	members := membersOf(progress)
	voter, found := voterOf(members, req.VoterID)
	if !found && repeat {
		return nil
	}
	if !found || voter.Directory != req.VoterDirectoryID {
		return wire.Errorf(kerr.VoterNotFound, "no voter has the node id %d and the directory id %s", req.VoterID, idText(req.VoterDirectoryID))
	}
	if err := checkRemaining(progress, voter); err != nil {
		return err
	}
	if voter.ID == n.self.ID {
		// The successor gets the next attempt, whether or not this call succeeds.
		_ = n.quorum.HandOver(ctx)
		return errNotController()
	}
	next := without(members, voter.ID)
	if progress[slices.Index(members, voter)].Answering {
		voter.Voter = false
		next = append(next, voter)
	}
	return attemptError(n.quorum.Reconfigure(ctx, term, members, next))
}

// checkRemaining refuses a removal after which nothing could be committed.
func checkRemaining(progress []quorum.Progress, leaving peer.Member) error {
	remaining, answering := 0, 0
	for _, p := range progress {
		if p.Voter && p.ID != leaving.ID {
			remaining++
			if p.Answering {
				answering++
			}
		}
	}
	switch {
	case remaining == 0:
		return wire.Errorf(kerr.VoterNotFound, "node %d is the only voter, and cannot be removed", leaving.NodeID)
	case answering <= remaining/2:
		return wire.Errorf(kerr.InvalidRequest, "removing node %d would leave %d voters of which only %d answer, too few for a quorum; remove the silent ones first",
			leaving.NodeID, remaining, answering)
	default:
		return nil
	}
}

func idText(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
