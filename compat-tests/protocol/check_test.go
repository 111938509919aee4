package protocol

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	null = "<null>"
	// notAsked is the value of an authorized-operations field that was not requested.
	notAsked = -1 << 31
)

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// equal takes nil and empty collections for the same.
func equal[T any](c *client, what string, got, want T) {
	c.Helper()
	diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(kmsg.Tags{}))
	if diff != "" {
		c.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// only returns the single element of list.
func only[T any](c *client, list []T) T {
	c.Helper()
	if len(list) != 1 {
		c.Fatalf("got %d entries of %T, want one: %+v", len(list), list, list)
	}
	return list[0]
}

// wantCode checks an error code against the acceptable errors, of which nil is success.
func (c *client) wantCode(what string, got int16, want ...*kerr.Error) {
	c.Helper()
	names := make([]string, len(want))
	for i, err := range want {
		if names[i] = codeName(0); err != nil {
			names[i] = err.Message
		}
	}
	if !slices.Contains(names, codeName(got)) {
		c.Errorf("%s: got %s (%d), want %s", what, codeName(got), got, strings.Join(names, " or "))
	}
}

// mustSucceed ends the test on an error code, where going on would make no sense.
func (c *client) mustSucceed(what string, got int16) {
	c.Helper()
	if got != 0 {
		c.Fatalf("%s: %s (%d)", what, codeName(got), got)
	}
}

func codeName(code int16) string {
	if code == 0 {
		return "success"
	}
	return kerr.TypedErrorForCode(code).Message
}

// eventually asks until done holds. The protocol has no way to wait for a change to take effect.
func (c *client) eventually(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

// freshName returns a legal topic or group name that nothing else uses.
func freshName() string { return "t-" + rand.Text()[:12] }

func freshID() (id [16]byte) {
	_, _ = rand.Read(id[:])
	return id
}

// text makes a nullable string comparable.
func text(s *string) string {
	if s == nil {
		return null
	}
	return *s
}

// since returns value if version has the field that came with first, and otherwise absent.
func since[T any](version, first int16, value, absent T) T {
	if version >= first {
		return value
	}
	return absent
}

// operations returns the bit field of authorized operations.
func operations(ops ...kmsg.ACLOperation) (bits int32) {
	for _, op := range ops {
		bits |= 1 << op
	}
	return bits
}
