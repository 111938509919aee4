package broker

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// InOwnNamespaces reports whether this process is root in namespaces of its own, of the kinds
// in flags. If not, it runs the top-level test t in a child that is.
func InOwnNamespaces(t *testing.T, flags uintptr) bool {
	t.Helper()
	const marker = "KLAMM_TEST_IN_NAMESPACE"
	if os.Getenv(marker) != "" {
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	binary, err := KlammBinary(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1", "KLAMM_BINARY="+binary)
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: flags,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	var output bytes.Buffer
	child.Stdout, child.Stderr = &output, &output
	exited, err := StartChild(child)
	if err != nil {
		t.Fatalf("this test needs unprivileged user namespaces: %v", err)
	}
	err = <-exited
	t.Log(&output)
	if err != nil {
		t.Fatal(err)
	}
	return false
}
