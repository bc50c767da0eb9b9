.PHONY: manifests
manifests:
	@go tool controller-gen crd paths=./api/... output:crd:dir=config/crd/bases
