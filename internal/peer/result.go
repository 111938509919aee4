package peer

import "github.com/klamm-broker/klamm/wire"

// Result is the success or failure that a response reports.
type Result struct {
	ErrorCode    int16
	ErrorMessage string
}

// ResultOf returns the Result that carries err, which may be nil.
func ResultOf(err error) Result {
	if err == nil {
		return Result{}
	}
	return Result{ErrorCode: wire.ErrorCode(err), ErrorMessage: *wire.ErrorMessage(err)}
}

// Err returns the failure with its Kafka code, or nil.
func (r Result) Err() error {
	if r.ErrorCode == 0 {
		return nil
	}
	return &wire.Error{Code: r.ErrorCode, Message: r.ErrorMessage}
}

func (r *Result) fields(c *codec) {
	c.int16(&r.ErrorCode)
	c.string(&r.ErrorMessage)
}
