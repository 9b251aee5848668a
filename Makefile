# Targets that fetch a program keep it in .cache/; what is built goes to bin/.
CONTROLLER_GEN := .cache/tools/controller-gen-v0.23.0/controller-gen

.DEFAULT_GOAL := build
.PHONY: build generate

build:
	go build -o bin/machineguard .

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=manifests/crds
	$(CONTROLLER_GEN) rbac:roleName=machineguard,fileName=rbac.yaml paths=./controller/... output:rbac:dir=manifests/base
	go generate ./...

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

-include test/sandbox.mk test/clouds/clouds.mk manifests/deploy.mk
