//go:build e2e

package testcluster

const e2e = true
