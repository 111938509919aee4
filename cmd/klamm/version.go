package main

import (
	"cmp"
	"errors"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

// build is what the Go toolchain has stamped into the binary.
type build struct {
	// Version is a tag or a pseudo-version, with "+dirty" if the checkout had changes.
	Version string `json:"version"`
	// Commit is missing after `go install` from a URL. A pseudo-version ends in its first digits.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	return cli.JSONFlag(&cobra.Command{
		Use:     "version",
		Short:   "Name this build",
		Example: "  klamm version\n  klamm version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this binary has no build information")
			}
			b := build{Version: cmp.Or(info.Main.Version, "(devel)"), Go: info.GoVersion, Platform: runtime.GOOS + "/" + runtime.GOARCH}
			for _, setting := range info.Settings {
				if setting.Key == "vcs.revision" {
					b.Commit = setting.Value
				}
			}
			return cli.Show(cmd, b, func(p *cli.Page) { p.Line("klamm %s %s %s", b.Version, b.Go, b.Platform) })
		},
	})
}
