package web

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/internal/config"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// guard stands before every route.
func (s *Server) guard(w http.ResponseWriter, r *http.Request) {
	s.handling.RLock()
	defer s.handling.RUnlock()
	defer s.survivePanic(r)
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if s.bound.crowded() {
		header.Set("Connection", "close")
	}
	ctx, cancel := context.WithTimeout(r.Context(), MaxRequestTime)
	defer cancel()
	if err := s.admit(r); err != nil {
		WriteError(w, err)
		return
	}
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	s.mux.ServeHTTP(w, r)
}

// survivePanic logs what net/http would put among its notes on bad clients.
func (s *Server) survivePanic(r *http.Request) {
	if cause := recover(); cause != nil {
		s.options.Logger.Error("panic while serving an HTTP request", "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) admit(r *http.Request) error {
	if err := r.Context().Err(); err != nil {
		return Errorf(http.StatusServiceUnavailable, "the server is stopping")
	}
	if err := s.checkHost(r.Host); err != nil {
		return err
	}
	if r.ContentLength > maxBodyBytes {
		return &http.MaxBytesError{Limit: maxBodyBytes}
	}
	if followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate"; followsLink {
		return nil
	}
	return s.checkSite(r)
}

// checkSite refuses even a GET that a browser marks as another site's: it could make the broker work, and its timing tells.
func (s *Server) checkSite(r *http.Request) error {
	if s.origins.Check(&http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}) != nil {
		return Errorf(http.StatusForbidden, "requests from other sites are refused")
	}
	return nil
}

// checkHost defeats DNS rebinding, in which another site points its own name at this port.
func (s *Server) checkHost(hostPort string) error {
	host := normalHost((&url.URL{Host: hostPort}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "" || slices.Contains(s.hosts, host) {
		return nil
	}
	return Errorf(http.StatusMisdirectedRequest, "this node is not known as %.255q; if that is its name, add it to http.allowed.hosts", host)
}

func normalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func ownHosts(cfg *config.Node) []string {
	machine, _ := os.Hostname() // Without one, there is one name fewer.
	hosts := append([]string{"localhost", machine, (&url.URL{Host: cfg.HTTP.Addr}).Hostname()}, cfg.HTTP.AllowedHosts...)
	for _, l := range cfg.Listeners {
		hosts = append(hosts, l.Host, l.AdvertisedHost)
	}
	for i := range hosts {
		hosts[i] = normalHost(hosts[i])
	}
	return hosts
}

// answering serves part of the JSON API, to which other sites may not even link.
func (s *Server) answering(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := s.checkSite(r)
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			WriteError(w, err)
		}
	})
}
