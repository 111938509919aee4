package api

import (
	"cmp"
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/server/internal/session"
)

func listVersions(routes []route) []kmsg.ApiVersionsResponseApiKey {
	var listed []kmsg.ApiVersionsResponseApiKey
	for _, r := range routes {
		if !r.unlisted {
			listed = append(listed, kmsg.ApiVersionsResponseApiKey{ApiKey: r.key, MinVersion: r.listedFrom, MaxVersion: r.max})
		}
	}
	order.Sort(listed, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
	return listed
}

// unsupportedAPIVersions is in the v0 layout, which every client can read.
func unsupportedAPIVersions(r *route) *kmsg.ApiVersionsResponse {
	return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: listVersions([]route{*r})}
}

func (d *Dispatcher) apiVersions(_ context.Context, _ *session.Request, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	namesCluster, namesNode := req.ClusterID != nil, req.NodeID != -1
	switch {
	case req.Version >= 3 && (!isSoftwareName(req.ClientSoftwareName) || !isSoftwareName(req.ClientSoftwareVersion)),
		namesCluster != namesNode:
		resp.ErrorCode = kerr.InvalidRequest.Code
	case namesCluster && (*req.ClusterID != d.image().ClusterID() || req.NodeID != d.nodeID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
	default:
		resp.ApiKeys = d.listed
		listFeatures(resp, d.image(), req.Version)
	}
	return resp
}

func listFeatures(resp *kmsg.ApiVersionsResponse, image *metadata.Image, version int16) {
	resp.FinalizedFeaturesEpoch = int64(image.Index())
	for _, f := range metadata.Features() {
		// Clients that send v3 fail on a supported range that starts at 0.
		if version >= 4 || f.MinLevel > 0 {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.Name, MinVersion: f.MinLevel, MaxVersion: f.MaxLevel})
		}
		if level := f.Level(image); level > 0 {
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.Name, MinVersionLevel: level, MaxVersionLevel: level})
		}
	}
}

// isSoftwareName accepts ASCII letters and digits, with dots and dashes inside.
func isSoftwareName(s string) bool {
	return s != "" && strings.Trim(s, ".-") == s && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '.' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}
