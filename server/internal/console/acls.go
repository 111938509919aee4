package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/server/internal/web"
)

type aclList struct {
	Enabled bool         `json:"enabled"`
	ACLs    []client.ACL `json:"acls"`
}

func listACLs(ctx context.Context, _ *http.Request, c *web.Caller) (aclList, error) {
	acls, err := client.ACLs(ctx, c.Client())
	if errors.Is(err, kerr.SecurityDisabled) {
		return aclList{ACLs: acls}, nil
	}
	return aclList{true, acls}, err
}

// readACL refuses the wildcards of a filter, with which one deletion would remove many.
func readACL(r *http.Request) (a client.ACL, err error) {
	if err := web.ReadJSON(r, &a); err != nil {
		return a, err
	}
	exactPattern := a.Pattern == kmsg.ACLResourcePatternTypeLiteral || a.Pattern == kmsg.ACLResourcePatternTypePrefixed
	if !exactPattern || a.Permission <= kmsg.ACLPermissionTypeAny || a.Operation <= kmsg.ACLOperationAny || a.Type <= kmsg.ACLResourceTypeAny {
		return a, web.Errorf(http.StatusBadRequest, "an ACL needs one permission, operation, resource and pattern")
	}
	return a, nil
}

func createACL(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	a, err := readACL(r)
	if err != nil {
		return done{}, err
	}
	_, err = client.AddACLs(ctx, c.Client(), a)
	return done{}, err
}

func deleteACL(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	a, err := readACL(r)
	if err != nil {
		return done{}, err
	}
	return done{}, client.DeleteACLs(ctx, c.Client(), a)
}
