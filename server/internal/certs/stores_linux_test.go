package certs

import "testing"

func TestAStoreIsReadNoFurtherThanItsSize(t *testing.T) {
	_, err := open(Options{}, values{"ssl.keystore.location": "/proc/self/status"})
	expect(t, err, "is empty")
}
