package metadata

import (
	"cmp"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACL allows or denies one operation on some resources to a principal at a host.
type ACL struct {
	ResourceType kmsg.ACLResourceType
	Pattern      kmsg.ACLResourcePatternType
	Name         string
	Principal    string
	Host         string
	Operation    kmsg.ACLOperation
	Permission   kmsg.ACLPermissionType
}

func (a ACL) compare(b ACL) int {
	return cmp.Or(
		cmp.Compare(a.ResourceType, b.ResourceType), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host),
		cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

// ACLSet is an immutable set of ACLs. A nil set is empty.
type ACLSet tree[ACL, struct{}]

// ACLs returns the cluster's ACLs: the same pointer while they are unchanged, and nil for none.
func (im *Image) ACLs() *ACLSet { return (*ACLSet)(im.acls) }

// Len returns the number of ACLs.
func (s *ACLSet) Len() int { return (*tree[ACL, struct{}])(s).len() }

// Has reports whether the set holds exactly that ACL.
func (s *ACLSet) Has(a ACL) bool {
	_, found := (*tree[ACL, struct{}])(s).get(a)
	return found
}

// All yields the ACLs, sorted by their fields in the order of declaration.
func (s *ACLSet) All() iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		(*tree[ACL, struct{}])(s).walk(func(a ACL, _ struct{}) bool { return yield(a) })
	}
}

// ACLRecord adds an ACL.
type ACLRecord struct{ ACL ACL }

// RemoveACLRecord removes an ACL.
type RemoveACLRecord struct{ ACL ACL }

func (ACLRecord) kind() kind       { return kindACL }
func (RemoveACLRecord) kind() kind { return kindRemoveACL }

func (r ACLRecord) encode(e *encoder)       { e.acl(r.ACL) }
func (r RemoveACLRecord) encode(e *encoder) { e.acl(r.ACL) }

func (r ACLRecord) apply(b *builder) error {
	b.acls = b.acls.with(r.ACL, struct{}{})
	return nil
}

func (r RemoveACLRecord) apply(b *builder) error {
	b.acls = b.acls.without(r.ACL)
	return nil
}

func (e *encoder) acl(a ACL) {
	e.int(int64(a.ResourceType))
	e.int(int64(a.Pattern))
	e.string(a.Name)
	e.string(a.Principal)
	e.string(a.Host)
	e.int(int64(a.Operation))
	e.int(int64(a.Permission))
}

func (d *decoder) acl() ACL {
	return ACL{
		kmsg.ACLResourceType(d.int()), kmsg.ACLResourcePatternType(d.int()), d.string(),
		d.string(), d.string(), kmsg.ACLOperation(d.int()), kmsg.ACLPermissionType(d.int()),
	}
}
