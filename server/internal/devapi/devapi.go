// Package devapi offers the controls of dev mode over HTTP. Each is a route under
// /api/dev/, named like its `klamm dev` command: a list is a GET, and all else is a
// POST of a JSON object. One table gives both the routes and their OpenAPI document.
package devapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/web"
)

const (
	prefix = "/api/dev/"
	// usualTimeout is for a wait that names none, and for every other control.
	usualTimeout = time.Minute
)

// A route is one control.
type route struct {
	method, name, summary string
	request, answer       reflect.Type
	serve                 func(*http.Request) (any, error)
}

// Mount adds the routes. Only a process in dev mode has controls, and so calls it.
func Mount(s *web.Server, controls *dev.Controls) {
	all := routes(controls)
	for _, route := range all {
		s.Handle(route.method+" "+prefix+route.name, permitted(func(w http.ResponseWriter, r *http.Request) error {
			answer, err := route.serve(r)
			if err != nil {
				return withStatus(err)
			}
			return web.WriteJSON(w, http.StatusOK, answer)
		}))
	}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		s.Handle(method+" "+prefix, permitted(func(w http.ResponseWriter, r *http.Request) error { return misdirected(w, r, all) }))
	}
	s.HandleOpen("GET "+prefix+"openapi.json", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := web.WriteJSON(w, http.StatusOK, describe(all)); err != nil {
			web.WriteError(w, err)
		}
	}))
}

func permitted(serve func(http.ResponseWriter, *http.Request) error) web.Handler {
	return func(w http.ResponseWriter, r *http.Request, caller *web.Caller) error {
		if !caller.May(kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster, "") {
			return web.Errorf(http.StatusForbidden, "the dev controls need Alter on the cluster, which %s lacks", caller.Principal)
		}
		return serve(w, r)
	}
}

func misdirected(w http.ResponseWriter, r *http.Request, all []route) error {
	name := strings.TrimPrefix(r.URL.Path, prefix)
	names := make([]string, len(all))
	for i, route := range all {
		if names[i] = route.name; route.name == name {
			w.Header().Set("Allow", route.method)
			return web.Errorf(http.StatusMethodNotAllowed, "%s takes %s, not %s", name, route.method, r.Method)
		}
	}
	return web.Errorf(http.StatusNotFound, "there is no control %.100q; there are %s", name, strings.Join(names, ", "))
}

func withStatus(err error) error {
	switch {
	case errors.Is(err, dev.ErrInvalid):
		return web.Errorf(http.StatusBadRequest, "%w", err)
	case errors.Is(err, dev.ErrNotFound):
		return web.Errorf(http.StatusNotFound, "%w", err)
	case errors.Is(err, dev.ErrConflict):
		return web.Errorf(http.StatusConflict, "%w", err)
	case errors.Is(err, context.DeadlineExceeded):
		return web.Errorf(http.StatusGatewayTimeout, "%w", err)
	}
	return err
}

// nothing is an empty JSON object.
type nothing struct{}

func list[Item any](name, summary string, get func(context.Context) ([]Item, error)) route {
	return route{http.MethodGet, name, summary, nil, reflect.TypeFor[[]Item](), func(r *http.Request) (any, error) {
		items, err := get(r.Context())
		return append([]Item{}, items...), err
	}}
}

func query[Request, Answer any](name, summary string, run func(context.Context, Request) (Answer, error)) route {
	return route{http.MethodPost, name, summary, reflect.TypeFor[Request](), reflect.TypeFor[Answer](), func(r *http.Request) (any, error) {
		var request Request
		if err := web.ReadJSON(r, &request); err != nil {
			return nil, err
		}
		if err := checkGiven(reflect.ValueOf(request)); err != nil {
			return nil, err
		}
		timeout, err := timeoutOf(reflect.ValueOf(request))
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeoutCause(r.Context(), timeout, timedOut(timeout))
		defer cancel()
		return run(ctx, request)
	}}
}

func action[Request any](name, summary string, run func(context.Context, Request) error) route {
	return query(name, summary, func(ctx context.Context, request Request) (nothing, error) { return nothing{}, run(ctx, request) })
}

// A field is part of a request or an answer. It is required unless its tag says omitempty.
type field struct {
	reflect.StructField
	name     string
	required bool
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous {
			fields = append(fields, field{f, name, options == ""})
		}
	}
	return fields
}

// checkGiven also refuses an empty text behind a pointer. A script's unset variable
// must not stand for all topics, or for ever, as a field that is left out does.
func checkGiven(request reflect.Value) error {
	for _, f := range fieldsOf(request.Type()) {
		switch value := request.FieldByIndex(f.Index); {
		case f.required && value.IsZero():
			return web.Errorf(http.StatusBadRequest, "field %q is missing or empty", f.name)
		case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.String && value.Elem().IsZero():
			return web.Errorf(http.StatusBadRequest, "field %q is empty; give a value, or leave it out", f.name)
		}
	}
	return nil
}

func orEmpty[Text ~string](text *Text) Text {
	if text == nil {
		return ""
	}
	return *text
}

func unlessEmpty[Text ~string](text Text) *Text {
	if text == "" {
		return nil
	}
	return &text
}

// A duration is text such as "250ms".
type duration string

// parse returns 0 for a field that was left out.
func (d duration) parse(name string) (time.Duration, error) {
	if d == "" {
		return 0, nil
	}
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(d), " ", "")))
	if err != nil || parsed < 0 {
		return 0, web.Errorf(http.StatusBadRequest, `field %q must be a duration such as "250ms", "5s" or "1m30s", not %.50q`, name, d)
	}
	return parsed, nil
}

func durationOf(d time.Duration) *duration {
	if d == 0 {
		return nil
	}
	return new(duration(d.String()))
}

// A patience is the duration in the field Timeout of each request that waits.
type patience duration

func timeoutOf(request reflect.Value) (time.Duration, error) {
	given := request.FieldByName("Timeout")
	if !given.IsValid() || given.IsZero() {
		return usualTimeout, nil
	}
	timeout, err := duration(given.String()).parse("timeout")
	if err == nil && (timeout == 0 || timeout > web.MaxRequestTime) {
		err = web.Errorf(http.StatusBadRequest, `field "timeout" must be above 0 and at most %v`, web.MaxRequestTime)
	}
	return timeout, err
}

type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("gave up after %v", time.Duration(t)) }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }
