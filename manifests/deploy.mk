# Building the image and installing it: see docs/install.md.

CONTAINER_TOOL ?= $(if $(shell command -v podman),podman,docker)
OC ?= $(if $(shell command -v oc),oc,kubectl)
OVERLAY ?= cert-manager
COMPONENTS ?=
PLATFORMS ?=
DIST ?= dist
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

need-img = $(if $(IMG),,$(error set IMG, as in: make $@ IMG=registry.example.com/you/machineguard:v1))
image-args = --build-arg 'VERSION=$(VERSION)' --build-arg 'REVISION=$(shell git rev-parse HEAD 2>/dev/null)' $(if $(PLATFORMS),--platform '$(PLATFORMS)') $(BUILD_ARGS)

.PHONY: image dist deploy undeploy test-nodes test-image test-dist

image: ## Build and push IMG, for each of PLATFORMS if set
	$(need-img)
ifeq ($(PLATFORMS),)
	$(CONTAINER_TOOL) build $(image-args) --tag '$(IMG)' .
	$(CONTAINER_TOOL) push '$(IMG)'
else ifeq ($(notdir $(CONTAINER_TOOL)),podman)
	-$(CONTAINER_TOOL) manifest rm '$(IMG)' 2>/dev/null
	$(CONTAINER_TOOL) build $(image-args) --manifest '$(IMG)' .
	$(CONTAINER_TOOL) manifest push --all '$(IMG)' 'docker://$(IMG)'
else
	$(CONTAINER_TOOL) buildx build $(image-args) --tag '$(IMG)' --push .
endif

dist: ## Put in DIST all that a user needs: binaries for DIST_PLATFORMS, install files and the chart, for IMG if set
	@OC='$(OC)' IMG='$(IMG)' manifests/dist.sh '$(DIST)' '$(VERSION)' $(DIST_PLATFORMS)

deploy: $(filter image,$(MAKECMDGOALS)) ## Install IMG in the current cluster, with OVERLAY and COMPONENTS
	$(need-img)
	@OC='$(OC)' manifests/deploy.sh '$(IMG)' '$(OVERLAY)' $(COMPONENTS)

undeploy: ## Remove machineguard, its policy and its records from the current cluster
	@OC='$(OC)' manifests/undeploy.sh

test-nodes: ## Run the image as pods on real Nodes: its whole life cycle, and the faults. Needs Debian and root
	test/install/image.sh -run '^Test(Nodes|Lifecycle)' $(ARGS) ./nodes ./install

test-image: ## Push the image, install it with Helm and upgrade to it, on real Nodes. Needs Debian and root
	test/install/image.sh -run '^Test(Image|Helm|Upgrade)' $(ARGS) ./install

test-dist: ## Run what `make dist` and `go install` give, outside the checkout
	go -C test test -tags release -count=1 -timeout 30m -run TestDist ./install
