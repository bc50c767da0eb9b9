# Kubernetes versions for `make e2e`. KUBEBUILDER_ASSETS, if set, is used instead.
KUBE_VERSIONS ?= 1.34 1.29
# Patterns of packages that `make e2e` leaves out.
EXCEPT ?=
# The tests of ./migrations that `make race` runs.
RACE_ONLY ?= .
# The seeds of `make soak` for each of those versions. Each version gets its own.
SOAK_SEEDS ?= 100
# The first of those seeds.
SOAK_FROM ?= 1
# Passed on to `go test`, the demo or the release tool.
ARGS ?=

BIN := $(CURDIR)/bin/crdshift
# Leaving out the symbol tables halves the time to link.
LINK := -ldflags='-s -w'
# `make lint` runs vet. Cluster tests wait a lot, so more packages run at once than there are cores.
GO_TEST := CRDSHIFT_BIN='$(BIN)' go test $(LINK) -vet=off -count=1 -p 4 -timeout 30m
CLUSTER_PACKAGES = $(filter-out $(EXCEPT),$(shell go list -tags e2e -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/internal\/testutil\/testcluster/ {print $$1}'))
BENCH_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Benchmark' .)))
# Without inlining, Kubernetes compiles a sixth faster.
RACE := -race -gcflags=all=-l
RACE_TEST = assets=$${KUBEBUILDER_ASSETS:-$$(hack/tools.sh kube 1.34)} && KUBEBUILDER_ASSETS=$$assets CGO_ENABLED=1 GORACE=halt_on_error=1 \
	$(subst $(BIN),$(BIN)-race,$(GO_TEST)) $(RACE) -tags e2e,noembedded
# These two are about megabytes of text, which take minutes under the race detector.
SLOW_UNDER_RACE := TestLargeBackupsAreSplit|TestAnObjectThatWouldFitOnlyWithoutItsOwners

.PHONY: build test e2e race node gitops soak lint demo bench image dist help

build: ## Build bin/crdshift
	go build $(LINK) -o '$(BIN)' ./cmd/crdshift

test: build ## Run the tests that need only Go, on the embedded API server
	$(GO_TEST) ./... $(ARGS)

e2e: build ## Run the cluster tests on real kube-apiservers, with helm
ifdef KUBEBUILDER_ASSETS
	$(GO_TEST) -tags e2e $(CLUSTER_PACKAGES) $(ARGS)
else
	@set -e; for version in $(KUBE_VERSIONS); do \
		echo "Kubernetes $$version"; \
		assets=$$(hack/tools.sh kube $$version); \
		KUBEBUILDER_ASSETS=$$assets $(GO_TEST) -tags e2e $(CLUSTER_PACKAGES) $(ARGS); \
	done
endif

race: ## Run the migrator's tests with the race detector, on a real kube-apiserver
	CGO_ENABLED=1 go build $(RACE) $(LINK) -o '$(BIN)-race' ./cmd/crdshift
	$(RACE_TEST) ./internal/migrate/... ./internal/kube $(ARGS)
	$(RACE_TEST) -run '$(RACE_ONLY)' -skip '$(SLOW_UNDER_RACE)' ./migrations $(ARGS)

node: ## Run Helm and kubectl against a real kubelet, in namespaces of its own; needs root
	hack/shipping.sh -test.skip '^TestArgoCD' $(ARGS)

gitops: ## Run Argo CD against such a node
	tools=$$(hack/tools.sh gitops) && PATH=$$tools:$$PATH hack/shipping.sh -test.run '^TestArgoCD' $(ARGS)

soak: build ## Run the long campaign of the migrator against its model
	@set -e; last=$$(($(SOAK_FROM) - 1)); for version in $(KUBE_VERSIONS); do \
		seeds=$$((last + 1))-$$((last + $(SOAK_SEEDS))); last=$$((last + $(SOAK_SEEDS))); \
		echo "Kubernetes $$version, seeds $$seeds"; \
		assets=$$(hack/tools.sh kube $$version); \
		CRDSHIFT_SEEDS=$$seeds KUBEBUILDER_ASSETS=$$assets $(GO_TEST) -timeout 0 -tags e2e -run '^TestCampaign$$' -v ./migrations $(ARGS); \
	done

lint: ## Run golangci-lint and go vet on all code, tests included
	tools=$$(hack/tools.sh lint) && "$$tools/golangci-lint" run ./...
	go vet -tags e2e,node ./...

demo: build ## Break an operator's upgrade on the embedded API server, and fix it
	CRDSHIFT_BIN='$(BIN)' go run $(LINK) ./hack/demo $(ARGS)

bench: build ## Measure crdshift beside its peers
	assets=$${KUBEBUILDER_ASSETS:-$$(hack/tools.sh kube 1.34)} && KUBEBUILDER_ASSETS=$$assets \
		$(GO_TEST) -tags e2e -run '^$$' -bench . -benchtime 1x -p 1 -timeout 2h $(BENCH_PACKAGES) $(ARGS)

image: ## Build the container image, with no container engine
	go run ./hack/release image $(ARGS)

dist: ## Build release archives with checksums
	go run ./hack/release dist $(ARGS)

help: ## List these targets
	@awk -F':.*## ' '/^[a-z0-9]+:.*## / {printf "%-6s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
