package main

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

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

func thisBuild() build {
	b := build{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(info.Main.Version, b.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}

// addVersion gives root the command, and the flag that people try first.
func addVersion(root *cobra.Command) {
	b := thisBuild()
	root.Version = strings.Join([]string{b.Version, b.Go, b.Platform}, " ")
	root.Flags().Bool("version", false, "name this build") // Cobra's own would take -v.
	root.AddCommand(cli.JSONFlag(&cobra.Command{
		Use:     "version",
		Short:   "Name this build",
		Example: "  klamm version\n  klamm version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.Show(cmd, b, func(p *cli.Page) { p.Line("klamm version %s", root.Version) })
		},
	}))
}
