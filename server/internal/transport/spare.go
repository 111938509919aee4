package transport

import "os"

// spareDescriptor is kept for when the process has no other. A client can then be accepted
// and turned away, rather than left waiting in the backlog.
type spareDescriptor struct{ file *os.File }

func (s *spareDescriptor) take() bool {
	if s.file == nil {
		s.file, _ = os.Open(os.DevNull)
	}
	return s.file != nil
}

// release reports whether there was one to give up.
func (s *spareDescriptor) release() bool {
	if s.file == nil {
		return false
	}
	_ = s.file.Close()
	s.file = nil
	return true
}
