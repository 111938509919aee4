package oauth

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	readTimeout  = 5 * time.Second
	maxReadBytes = 1 << 20
)

// read returns the text of a file: URL, or the answer to the request.
func read(ctx context.Context, req *http.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	body, err := open(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxReadBytes+1))
	if len(data) > maxReadBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", req.URL.Redacted(), maxReadBytes)
	}
	return bytes.Trim(data, "\ufeff \t\r\n"), err
}

func open(req *http.Request) (io.ReadCloser, error) {
	if req.URL.Scheme == "file" {
		return os.Open(req.URL.Path)
	}
	req.Close = true // Requests are rare, and an idle connection would outlive the node.
	client := http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Scheme != req.URL.Scheme || len(earlier) > 5 {
			return http.ErrUseLastResponse // Keys must not come by a weaker way than the one chosen.
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("%s answers with status %d", req.URL.Redacted(), resp.StatusCode)
	}
	return resp.Body, nil
}
