// Package release tests each way to install Klamm, outside the checkout: the archives of
// `make release`, `go install`, and the settings of the image, the compose files and the
// systemd unit. `make release-test` runs it.
package release
