package fetchsession

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOnlyItsOwnerCanUseOrCloseASession(t *testing.T) {
	var c Cache
	owner := Owner{Principal: "User:node", Follower: true}
	opened, err := c.Begin(request(0, epochOpen, 0), owner, 10)
	if err != nil {
		t.Fatal(err)
	}
	for _, other := range []Owner{{Principal: "User:ann", Follower: true}, {Principal: owner.Principal}} {
		if _, err := c.Begin(request(opened.SessionID, 1), other, 10); !errors.Is(err, kerr.FetchSessionIDNotFound) {
			t.Errorf("%+v goes on with it: %v", other, err)
		}
	}
	if _, err := c.Begin(request(opened.SessionID, epochClose), Owner{Principal: "User:ann", Follower: true}, 10); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Begin(request(opened.SessionID, 1), owner, 10); err != nil {
		t.Errorf("the owner lost it: %v", err)
	}
}
