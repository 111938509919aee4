// Package console is the web console: static pages, and the JSON routes that they
// call. A handler has nothing but the caller's Kafka client, so it can do only
// what that user may. The routes are private to the pages, and change with them.
package console

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/server/internal/web"
)

//go:embed static
var files embed.FS

const requestTimeout = 20 * time.Second

// Mount adds the console to a server.
func Mount(s *web.Server) {
	s.HandleOpen("GET /{$}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/index.html")
	}))
	s.HandleOpen("GET /static/", http.FileServerFS(files))

	s.Handle("GET /api/console/health", route(health, "Describe on the cluster"))
	s.Handle("GET /api/console/doctor", route(examine, "Describe on the cluster"))
	s.Handle("GET /api/console/topics", route(listTopics, "Describe on the topics"))
	s.Handle("POST /api/console/topics", route(createTopic, "Create on this topic or on the cluster"))
	s.Handle("GET /api/console/topic", route(describeTopic, "Describe on this topic"))
	s.Handle("DELETE /api/console/topic", route(deleteTopic, "Delete on this topic"))
	s.Handle("GET /api/console/configs", route(listConfigs, "DescribeConfigs on this topic"))
	s.Handle("PUT /api/console/config", route(setConfig, "AlterConfigs on this topic"))
	s.Handle("POST /api/console/messages", route(readMessages, "Read on this topic"))
	s.Handle("GET /api/console/message", route(readMessage, "Read on this topic"))
	s.Handle("POST /api/console/produce", route(produce, "Write on this topic"))
	s.Handle("GET /api/console/groups", route(listGroups, "Describe on the groups"))
	s.Handle("GET /api/console/group", route(describeGroup, "Describe on this group and its topics"))
	s.Handle("DELETE /api/console/group", route(deleteGroup, "Delete on this group"))
	s.Handle("GET /api/console/transactions", route(listTransactions, "Describe on the transactional ids"))
	s.Handle("GET /api/console/acls", route(listACLs, "Describe on the cluster"))
	s.Handle("POST /api/console/acls", route(createACL, "Alter on the cluster"))
	s.Handle("DELETE /api/console/acls", route(deleteACL, "Alter on the cluster"))
	s.Handle("GET /api/console/quotas", route(listQuotas, "DescribeConfigs on the cluster"))
	s.Handle("PUT /api/console/quotas", route(setQuota, "AlterConfigs on the cluster"))
}

// done is the answer of a route that only changes something.
type done struct{}

// route answers with what handle returns. If the broker refuses, it names the ACL that is needed.
func route[T any](handle func(context.Context, *http.Request, *web.Caller) (T, error), needs string) web.Handler {
	return func(w http.ResponseWriter, r *http.Request, c *web.Caller) error {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		answer, err := handle(ctx, r, c)
		switch {
		case forbidden(err):
			return web.Errorf(http.StatusForbidden, "%s needs an ACL that allows %s.", c.Principal, needs)
		case errors.Is(err, context.DeadlineExceeded):
			return web.Errorf(http.StatusGatewayTimeout, "the brokers gave no answer within %v", requestTimeout)
		case err != nil:
			return err
		}
		return web.WriteJSON(w, http.StatusOK, answer)
	}
}

func forbidden(err error) bool {
	refusals := []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// gap says why a list is incomplete, and is empty if it is not.
func gap(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
