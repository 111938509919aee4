package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// describeScram answers once for each user that is named, or for all if none is.
func (a *admin) describeScram(_ context.Context, req *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	image := a.view().Image
	var users []string
	asked := make(map[string]int)
	for _, user := range req.Users {
		users = append(users, user.Name)
		asked[user.Name]++
	}
	if len(req.Users) == 0 {
		for id := range image.ScramCredentials() {
			users = append(users, id.User)
		}
	}
	slices.Sort(users)
	resp := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	for _, user := range slices.Compact(users) {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user}
		if asked[user] > 1 {
			result.ErrorCode, result.ErrorMessage = kerr.DuplicateResource.Code, new("the request names the user more than once")
		} else if result.CredentialInfos = credentialsOf(image, user); result.CredentialInfos == nil {
			result.ErrorCode, result.ErrorMessage = kerr.ResourceNotFound.Code, new("the user has no SCRAM credential")
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func credentialsOf(image *metadata.Image, user string) (infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo) {
	for _, mechanism := range []int8{metadata.ScramSHA256, metadata.ScramSHA512} {
		if c, found := image.ScramCredential(user, mechanism); found {
			infos = append(infos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: mechanism, Iterations: int32(c.Iterations)})
		}
	}
	return infos
}
