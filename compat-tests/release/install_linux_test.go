package release

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestArchivesMatchTheirChecksumsAndNames(t *testing.T) {
	dist := inCheckout(t, "dist")
	checked := string(run(t, dist, nil, "sha256sum", "--check", "--strict", "SHA256SUMS"))
	served := false
	for _, archive := range must.Get(filepath.Glob(filepath.Join(dist, "klamm_*")))(t) {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			if !strings.Contains(checked, filepath.Base(archive)+":") {
				t.Error("it has no checksum")
			}
			folder, binary := unpack(t, archive)
			must.Get(os.Stat(filepath.Join(folder, "docs", "deploy", "klamm.service")))(t)
			parts := strings.Split(filepath.Base(folder), "_")
			version, system, arch := parts[1], parts[2], parts[3]
			info := must.Get(buildinfo.ReadFile(binary))(t)
			for _, want := range []debug.BuildSetting{{Key: "GOOS", Value: system}, {Key: "GOARCH", Value: arch}, {Key: "CGO_ENABLED", Value: "0"}} {
				if !slices.Contains(info.Settings, want) || info.Main.Version != version || !strings.HasPrefix(version, "v") {
					t.Errorf("want %v and the version %s, but it holds %s with %v", want, version, info.Main.Version, info.Settings)
				}
			}
			if system == runtime.GOOS && arch == runtime.GOARCH {
				served = true
				expectToServe(t, binary, version)
			}
		})
	}
	if !served {
		t.Errorf("%s has no archive for this machine", dist)
	}
}

func unpack(t *testing.T, archive string) (folder, binary string) {
	dir := t.TempDir()
	if name, ok := strings.CutSuffix(filepath.Base(archive), ".zip"); ok {
		run(t, dir, nil, "unzip", "-q", archive)
		return filepath.Join(dir, name), filepath.Join(dir, name, "klamm.exe")
	}
	run(t, dir, nil, "tar", "-xzf", archive)
	folder = filepath.Join(dir, strings.TrimSuffix(filepath.Base(archive), ".tar.gz"))
	return folder, filepath.Join(folder, "klamm")
}

// The newest commit is installed, from a clone that stands in for the module's address.
func TestGoInstallServes(t *testing.T) {
	const module, version = "github.com/klamm-broker/klamm", "v1.999.0"
	dir := t.TempDir()
	origin, gitConfig := filepath.Join(dir, "origin.git"), filepath.Join(dir, "gitconfig")
	run(t, dir, nil, "git", "clone", "--quiet", "--bare", inCheckout(t, "."), origin)
	run(t, origin, nil, "git", "tag", "--no-sign", version)
	must.OK(t, os.WriteFile(gitConfig, fmt.Appendf(nil, "[url %q]\ninsteadOf = https://%s\n", "file://"+origin, module), 0o600))
	// The made-up version stays out of the user's module cache, which supplies the dependencies.
	proxies := fmt.Sprintf("file://%s/cache/download,%s", run(t, dir, nil, "go", "env", "GOMODCACHE"), run(t, dir, nil, "go", "env", "GOPROXY"))
	run(t, dir, append(os.Environ(),
		"GIT_CONFIG_GLOBAL="+gitConfig, "GIT_ALLOW_PROTOCOL=file", "GOPRIVATE="+module, "GONOPROXY="+module, "GOPROXY="+proxies,
		"GOMODCACHE="+filepath.Join(dir, "modules"), "GOBIN="+dir, "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
	), "go", "install", module+"/cmd/klamm@latest")
	expectToServe(t, filepath.Join(dir, "klamm"), version)
}
