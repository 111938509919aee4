package quorum

import (
	"log/slog"

	"go.etcd.io/raft/v3"
)

// newRaftLogger puts all of Raft's running commentary at the debug level. What
// an operator needs to know is logged from Status.
func newRaftLogger(logger *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(logger.Handler(), slog.LevelDebug)}
}
