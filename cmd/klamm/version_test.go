//go:build unix

package main

import (
	"runtime"
	"strings"
	"testing"
)

func TestVersionNamesTheBuild(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		printed, err := klamm(t, nil, arg).Output()
		if words := strings.Fields(string(printed)); err != nil || len(words) < 4 || words[0] != "klamm" || words[len(words)-1] != runtime.GOOS+"/"+runtime.GOARCH {
			t.Errorf("%s prints %q: %v", arg, printed, err)
		}
	}
}
