package dev

import (
	"errors"
	"fmt"
)

// The kinds of a caller's mistake. A control's error may match one in errors.Is.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("not possible in the present state")
)

// A mistake matches its kind without repeating it in its text.
type mistake struct {
	error
	kind error
}

func (m mistake) Unwrap() []error { return []error{m.error, m.kind} }

func invalid(format string, args ...any) error {
	return mistake{fmt.Errorf(format, args...), ErrInvalid}
}

func notFound(format string, args ...any) error {
	return mistake{fmt.Errorf(format, args...), ErrNotFound}
}

func conflict(format string, args ...any) error {
	return mistake{fmt.Errorf(format, args...), ErrConflict}
}
