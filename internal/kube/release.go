package kube

import (
	"context"
	"encoding/json"
	"net/http"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
)

// Release returns the major and minor version of the API server, or nil if it does not tell.
func (c *Client) Release(ctx context.Context) *utilversion.Version {
	reply, _ := c.Do(ctx, Request{Method: http.MethodGet, Path: "/version"})
	return ReleaseIn(reply)
}

// ReleaseIn returns the same from an API server's answer at /version.
func ReleaseIn(reply []byte) *utilversion.Version {
	var info version.Info
	if json.Unmarshal(reply, &info) != nil {
		return nil
	}
	release, _ := utilversion.ParseMajorMinor(info.Major + "." + info.Minor)
	return release
}
