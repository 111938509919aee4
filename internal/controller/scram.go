package controller

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// A scramChange is what a request does to one user: a record, or the reason for none.
type scramChange struct {
	user   string
	record metadata.Record
	err    error
}

// alterScram answers once for each user, who may be named only once.
func (b *batch) alterScram(req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	var changes []*scramChange
	byUser := make(map[string]*scramChange)
	note := func(user string, record metadata.Record, err error) {
		switch earlier := byUser[user]; {
		case earlier == nil:
			byUser[user] = &scramChange{user, record, err}
			changes = append(changes, byUser[user])
		case earlier.err == nil:
			earlier.err = wire.Errorf(kerr.DuplicateResource, "the request names the user more than once")
		}
	}
	for _, d := range req.Deletions {
		record, err := b.scramDeletion(metadata.ScramID{User: d.Name, Mechanism: d.Mechanism})
		note(d.Name, record, err)
	}
	for _, u := range req.Upsertions {
		record, err := scramUpsertion(u)
		note(u.Name, record, err)
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, c := range changes {
		if c.err == nil {
			c.err = b.stageCredential(c.record)
		}
		resp.Results = append(resp.Results, scramAnswer(c.user, c.err))
	}
	return resp
}

func (b *batch) stageCredential(record metadata.Record) error {
	if added, ok := record.(metadata.ScramRecord); ok && b.Image.ScramCount() >= maxScramCredentials {
		if _, replaces := b.Image.ScramCredential(added.ID.User, added.ID.Mechanism); !replaces {
			return errTooMany("SCRAM credentials", maxScramCredentials)
		}
	}
	b.stage(record)
	return nil
}

func (b *batch) scramDeletion(id metadata.ScramID) (metadata.Record, error) {
	if err := checkScramID(id); err != nil {
		return nil, err
	}
	if _, found := b.Image.ScramCredential(id.User, id.Mechanism); !found {
		return nil, wire.Errorf(kerr.ResourceNotFound, "the user has no credential for that mechanism")
	}
	return metadata.RemoveScramRecord{ID: id}, nil
}

func scramUpsertion(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) (metadata.Record, error) {
	id := metadata.ScramID{User: u.Name, Mechanism: u.Mechanism}
	if err := checkScramID(id); err != nil {
		return nil, err
	}
	if u.Iterations < config.MinScramIterations || u.Iterations > config.MaxScramIterations {
		return nil, wire.Errorf(kerr.UnacceptableCredential, "iterations must be from %d to %d", config.MinScramIterations, config.MaxScramIterations)
	}
	if len(u.SaltedPassword) == 0 {
		return nil, errors.New("the salted password is empty") // Kafka has no code for this
	}
	if err := checkLengths("the user's name or the salt", u.Name, string(u.Salt)); err != nil {
		return nil, err
	}
	return metadata.ScramRecord{ID: id, Credential: metadata.NewScramCredential(u.Mechanism, u.Salt, u.SaltedPassword, int(u.Iterations))}, nil
}

func checkScramID(id metadata.ScramID) error {
	switch {
	case id.User == "":
		return wire.Errorf(kerr.UnacceptableCredential, "the user's name is empty")
	case metadata.ScramHash(id.Mechanism) == nil:
		return wire.Errorf(kerr.UnsupportedSaslMechanism, "mechanism %d is neither SCRAM-SHA-256 (1) nor SCRAM-SHA-512 (2)", id.Mechanism)
	}
	return nil
}

func scramAnswer(user string, err error) kmsg.AlterUserSCRAMCredentialsResponseResult {
	return kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}

func refuseScram(req *kmsg.AlterUserSCRAMCredentialsRequest, err error) kmsg.Response {
	var users []string
	for _, d := range req.Deletions {
		users = append(users, d.Name)
	}
	for _, u := range req.Upsertions {
		users = append(users, u.Name)
	}
	slices.Sort(users)
	return &kmsg.AlterUserSCRAMCredentialsResponse{Results: refuseEach(slices.Compact(users), scramAnswer, err)}
}
