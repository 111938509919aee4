package control

import (
	"crypto/pbkdf2"
	"fmt"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// ScramCredential returns a user's credential. Until the node has metadata it
// knows the users of create.users, so that controllers can log in to form a cluster.
func (n *Node) ScramCredential(user string, mechanism int8) (metadata.ScramCredential, bool) {
	if image := n.Image(); image.ClusterID() != "" {
		return image.ScramCredential(user, mechanism)
	}
	initial, err := n.initialUsers()
	if err != nil {
		n.fail(err)
		return metadata.ScramCredential{}, false
	}
	return initial.ScramCredential(user, mechanism)
}

// imageOfUsers returns an image that holds only those users.
func imageOfUsers(users []config.InitialUser) (*metadata.Image, error) {
	var records []metadata.Record
	for _, u := range users {
		if len(u.Salt) == 0 {
			u.Salt = metadata.NewScramSalt()
		}
		if u.Password != "" {
			newHash := metadata.ScramHash(u.Mechanism)
			var err error
			if u.SaltedPassword, err = pbkdf2.Key(newHash, u.Password, u.Salt, u.Iterations, newHash().Size()); err != nil {
				return nil, fmt.Errorf("create.users: user %q: %w", u.Name, err)
			}
		}
		records = append(records, metadata.ScramRecord{
			ID:         metadata.ScramID{User: u.Name, Mechanism: u.Mechanism},
			Credential: metadata.NewScramCredential(u.Mechanism, u.Salt, u.SaltedPassword, u.Iterations),
		})
	}
	return metadata.Empty().Apply(0, records)
}

func (n *Node) warnOfMissingUsers() {
	for _, u := range n.options.Node.InitialUsers {
		if _, found := n.Image().ScramCredential(u.Name, u.Mechanism); !found {
			n.options.Logger.Warn("a user in create.users does not exist: the setting counts only on the controller that forms a new cluster; "+
				"add the user with kafka-configs", "user", u.Name)
		}
	}
}
