package wire

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error is a failure that a client sees as a Kafka error code.
// errors.Is matches it with the kerr value of that code.
type Error struct {
	Code    int16
	Message string
	Records []RecordError // the records of a produced batch that are at fault
}

// RecordError says why one record of a batch was refused.
type RecordError struct {
	Index   int32
	Message string
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the kerr value of the code.
func (e *Error) Unwrap() error { return kerr.ErrorForCode(e.Code) }

// Errorf returns an *Error with a formatted message.
func Errorf(code *kerr.Error, format string, args ...any) error {
	return &Error{Code: code.Code, Message: fmt.Errorf(format, args...).Error()}
}

// ErrorCode returns the Kafka code that err carries: 0 for nil, and
// UNKNOWN_SERVER_ERROR for an error without one.
func ErrorCode(err error) int16 {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return e.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessageBytes keeps a message that quotes a client's input well inside the
// 32,767 bytes that a protocol string can hold.
const maxMessageBytes = 8 << 10

// ErrorMessage returns err's text for a response's nullable message field.
func ErrorMessage(err error) *string {
	if err == nil {
		return nil
	}
	message := err.Error()
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "") + "..."
	}
	return &message
}
