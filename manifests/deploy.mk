# Building the image and installing it: see docs/install.md.

CONTAINER_TOOL ?= $(if $(shell command -v podman),podman,docker)
OC ?= $(if $(shell command -v oc),oc,kubectl)
OVERLAY ?= cert-manager
COMPONENTS ?=
PLATFORMS ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

need-img = $(if $(IMG),,$(error set IMG, as in: make $@ IMG=registry.example.com/you/machineguard:v1))
image-args = --build-arg 'VERSION=$(VERSION)' $(if $(PLATFORMS),--platform '$(PLATFORMS)') $(BUILD_ARGS)

.PHONY: image deploy undeploy test-image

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

deploy: $(filter image,$(MAKECMDGOALS)) ## Install IMG in the current cluster, with OVERLAY and COMPONENTS
	$(need-img)
	@OC='$(OC)' manifests/deploy.sh '$(IMG)' '$(OVERLAY)' $(COMPONENTS)

undeploy: ## Remove machineguard, its policy and its records from the current cluster
	@OC='$(OC)' manifests/undeploy.sh

test-image: ## Run the Dockerfile's build, then the binary as an arbitrary UID among the image's files alone
	test/install/image.sh
