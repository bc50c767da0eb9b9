#!/usr/bin/env bash
# Runs the tests of internal/manifests/shipping on a new node. The arguments are theirs, as in -test.run NAME.
set -euo pipefail
cd "$(dirname "$0")/.."

# The node has no route out, so everything is built before it starts. An image needs a static binary.
export CGO_ENABLED=0
built=$(mktemp -d)
node=$PWD/hack/node.sh
trap '"$node" down; rm -rf "$built"' EXIT

go build -ldflags='-s -w' -o "$built/" ./cmd/crdshift ./internal/testutil/operator
go test -c -ldflags='-s -w' -vet=off -tags node -o "$built/tests" ./internal/manifests/shipping
go run -ldflags='-s -w' ./hack/release image -binary "$built/crdshift" -repository node.invalid/crdshift -version test -out "$built"
"$node" up
promtool=$(hack/tools.sh prometheus)
"$node" exec ctr images import "$built"/image-*.tar
cd internal/manifests/shipping
PATH=$built:$promtool:$PATH "$node" exec "$built/tests" -test.v -test.parallel 4 -test.timeout 1h "$@"
