package config

import (
	"errors"
	"slices"
	"strings"
)

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

var aclSettings = []setting{
	{name: "authorizer.class.name", kind: text, def: "", limit: limit{"`" + standardAuthorizer + "`", checkAuthorizerClass},
		doc: "Turns ACLs on. While empty, every client may do everything."},
	{name: "super.users", kind: text, def: "", traits: hidden | undeclared,
		limit: only("principals such as User:admin, with semicolons between", func(v value) bool {
			return !slices.ContainsFunc(splitPrincipals(v.text), func(p string) bool { return !strings.Contains(p, ":") })
		}),
		doc: "Who may do everything, whatever the ACLs say."},
	{name: "allow.everyone.if.no.acl.found", kind: boolean, def: "false", traits: hidden | undeclared,
		doc: "Opens a resource to everyone while no ACL covers it."},
}

// Authorizer holds the settings of ACL checks.
type Authorizer struct {
	SuperUsers []string
	// AllowIfNoACL opens the resources that no ACL covers.
	AllowIfNoACL bool
}

func checkAuthorizerClass(v value) error {
	if v.text != "" && v.text != standardAuthorizer {
		return errors.New("the one authorizer that Klamm has is named " + standardAuthorizer)
	}
	return nil
}

// splitPrincipals splits at semicolons, since a certificate's name holds commas.
func splitPrincipals(list string) (principals []string) {
	for principal := range strings.SplitSeq(list, ";") {
		if principal = strings.TrimSpace(principal); principal != "" {
			principals = append(principals, principal)
		}
	}
	return principals
}

func (n *Node) readAuthorizer() {
	if n.get("authorizer.class.name").text != "" {
		n.Authorizer = &Authorizer{
			SuperUsers:   splitPrincipals(n.get("super.users").text),
			AllowIfNoACL: n.get("allow.everyone.if.no.acl.found").bool(),
		}
	}
}
