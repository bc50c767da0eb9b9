// Package conversiontest runs the checks of `crdshift test` from go test: golden
// files, objects generated from the CRDs' schemas, and coverage. It needs no
// cluster, and it is the way to test Migrations that call Go functions.
package conversiontest
