# `make test-image` reads this file: it runs the `go build` line, and the last stage's COPY and ENTRYPOINT lines.
ARG GO_IMAGE=golang:1.26

# Go cross-compiles, so this stage always runs natively.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X github.com/machineguard/machineguard/internal/cli.version=$VERSION" -o out/machineguard .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/LICENSE /licenses/LICENSE
COPY --from=build /src/out/machineguard /machineguard
# Any UID works. This one is for clusters that do not assign their own.
USER 65532:65532
ENTRYPOINT ["/machineguard"]
