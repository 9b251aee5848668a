//go:build linux

// Command csi is a real Node's CSI plugin. A volume is a folder that all Nodes share, so nothing but Kubernetes keeps
// two of them from writing to it. Its arguments are the driver's name and the instance's id.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const socket = "/var/lib/kubelet/plugins_registry/disk.sock"

type plugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer
	driver, instance string
}

func main() {
	p := &plugin{driver: os.Args[1], instance: os.Args[2]}
	server := grpc.NewServer()
	csi.RegisterNodeServer(server, p)
	registration.RegisterRegistrationServer(server, p)
	_ = os.Remove(socket) // Only an earlier boot leaves one.
	listener, err := net.Listen("unix", socket)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(server.Serve(listener))
}

func (p *plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: p.driver, SupportedVersions: []string{"1.0.0"}}, nil
}

func (*plugin) NotifyRegistrationStatus(
	context.Context, *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (p *plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: p.instance}, nil
}

func (*plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (*plugin) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	disk, target := filepath.Join("/run/disks", r.GetVolumeId()), r.GetTargetPath()
	// The kubelet may ask twice, and the workload is not root.
	if err := errors.Join(unmount(target), os.MkdirAll(target, 0o750), os.MkdirAll(disk, 0o750), os.Chmod(disk, 0o777)); err != nil {
		return nil, err
	}
	return &csi.NodePublishVolumeResponse{}, syscall.Mount(disk, target, "", syscall.MS_BIND, "")
}

func (*plugin) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, unmount(r.GetTargetPath())
}

// unmount also succeeds if nothing is mounted, as after a boot.
func unmount(target string) error {
	err := syscall.Unmount(target, 0)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return err
}
