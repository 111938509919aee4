package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
)

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// Errorf returns an error that is answered with that status.
func Errorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// WriteError answers {"error": "..."}, with the status of Errorf or one that fits the cause.
func WriteError(w http.ResponseWriter, err error) {
	status, text := statusOf(err), err.Error()
	switch status {
	case http.StatusUnauthorized:
		// A challenge for Basic would make browsers prompt, and then send the password unasked.
		w.Header().Set("WWW-Authenticate", `Bearer realm="klamm"`)
	case http.StatusRequestEntityTooLarge:
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			text = fmt.Sprintf("the request's body is larger than %d bytes", tooLarge.Limit)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": text}) // It fails only if the client has gone.
}

func statusOf(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return statusOfRefusal(refusal)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return http.StatusGatewayTimeout
	}
	if _, ok := errors.AsType[net.Error](err); ok || errors.Is(err, context.Canceled) {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func statusOfRefusal(refusal *kerr.Error) int {
	switch refusal {
	case kerr.SaslAuthenticationFailed:
		return http.StatusUnauthorized
	case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.DelegationTokenAuthorizationFailed:
		return http.StatusForbidden
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.GroupIDNotFound, kerr.TransactionalIDNotFound, kerr.ResourceNotFound:
		return http.StatusNotFound
	case kerr.TopicAlreadyExists, kerr.NonEmptyGroup, kerr.GroupSubscribedToTopic, kerr.ReassignmentInProgress:
		return http.StatusConflict
	case kerr.UnknownServerError:
		return http.StatusInternalServerError
	}
	if refusal.Retriable {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// WriteJSON answers with a value. If that cannot be encoded, it writes nothing.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // It fails only if the client has gone.
	return nil
}

// ReadJSON decodes the request's body, and refuses fields that into lacks. An
// empty body leaves into as it is.
func ReadJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) { // The decoder would replace such bytes in silence.
		return Errorf(http.StatusBadRequest, "the request's body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return Errorf(http.StatusBadRequest, "the request's body must be %s, not a JSON %s", kindOf(wrong.Type), wrong.Value)
		}
		return Errorf(http.StatusBadRequest, "field %q must be %s, not a JSON %s", wrong.Field, kindOf(wrong.Type), wrong.Value)
	}
	if err != nil {
		return Errorf(http.StatusBadRequest, "the request's body is not the JSON that is expected: %.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if decoder.InputOffset() < int64(len(body)) {
		return Errorf(http.StatusBadRequest, "the request's body goes on after its JSON value")
	}
	return nil
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a number that fits " + t.Kind().String()
	}
}
