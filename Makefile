# Programs that a target fetches are kept in .cache/; what is built goes to bin/.
CONTROLLER_GEN := .cache/tools/controller-gen-v0.23.0/controller-gen
GOLANGCI_LINT := .cache/tools/golangci-lint-v2.15.0/golangci-lint
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := .cache/tools/apidiff-$(APIDIFF_VERSION)/apidiff
# Programs that were written against this commit must keep working.
RELEASED := a8b0b1a
# Without this tag kustomize links Go's plugin package, which keeps every method and doubles the binary and its memory.
BUILD := go build -tags kustomize_disable_go_plugin_support
GENERATED := api manifests internal/check/schema

.DEFAULT_GOAL := build
.PHONY: build generate check-generated check-api lint test test-unit test-e2e simulate simulate-unfenced simulate-fenced

build:
	$(BUILD) -o bin/machineguard .

# Vetting is left to lint, or every dependency would be analysed once more.
# The end-to-end tests mostly wait, so the unit tests run beside them.
test:
	@$(MAKE) --no-print-directory --jobs --output-sync test-unit test-e2e

# The simulation runs each history on one goroutine, so the race detector would only slow it.
SIMULATION := ./controller/internal/simulation
test-unit:
	CGO_ENABLED=1 go test -vet=off -race -timeout 30m $$(go list ./... | grep -v $(SIMULATION:.%=%)$$)
	go test -vet=off -timeout 30m $(SIMULATION)

simulate: simulate-unfenced simulate-fenced

simulate-unfenced:
	go test $(SIMULATION) -run TestHistories -v -timeout 0 -histories 300000 $(ARGS)

simulate-fenced:
	go test $(SIMULATION) -run TestFencedHistories -v -timeout 0 -histories 1000000 $(ARGS)

# Most of the CPU time goes to starting some thirty API servers, and fewer collections save a quarter of that.
test-e2e:
	CGO_ENABLED=1 $(BUILD) -race -o bin/race/machineguard .
	GOGC=200 MACHINEGUARD_BINARY=$(CURDIR)/bin/race/machineguard go -C test test -vet=off -count=1 -p 4 -timeout 40m $(ARGS) ./...

lint: $(GOLANGCI_LINT)
	@files=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')) && \
		if [ -n "$$files" ]; then echo "gofmt would change:" $$files; exit 1; fi
	go vet ./...
	go -C test vet -tags clouds,nodes,release ./...
	$(GOLANGCI_LINT) run
	cd test && ../$(GOLANGCI_LINT) run

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=manifests/crds
	$(CONTROLLER_GEN) rbac:roleName=machineguard,fileName=rbac.yaml paths=./controller/... output:rbac:dir=manifests/base
	go generate ./...

check-generated:
	@sums() { find $(GENERATED) -type f -exec cksum {} + | sort; }; before=$$(sums) && $(MAKE) generate && \
		if [ "$$before" != "$$(sums)" ]; then echo "generated files were out of date; commit these:"; git status --short $(GENERATED); exit 1; fi
	go mod tidy -diff
	go -C test mod tidy -diff

check-api: $(APIDIFF)
	@old=$$(mktemp -d) && trap 'rm -rf "$$old"' EXIT && module=$$(go list -m) && git archive $(RELEASED) | tar -x -C "$$old" && \
		(cd "$$old" && $(abspath $(APIDIFF)) -m -w old-api "$$module") && $(APIDIFF) -m -w "$$old/new-api" "$$module" && \
		broken=$$($(APIDIFF) -m -incompatible "$$old/old-api" "$$old/new-api" 2>"$$old/log" || cat "$$old/log") && \
		if [ -n "$$broken" ]; then echo "exported names have changed since $(RELEASED):"; echo "$$broken"; exit 1; fi

$(APIDIFF):
	GOBIN=$(abspath $(@D)) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

include test/sandbox.mk test/clouds/clouds.mk manifests/deploy.mk
