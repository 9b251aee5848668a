package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

var condaPackages = []string{"kubernetes-server=1.34", "etcd", "openshift-cli"}

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "sandbox", "programs.go")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the sandbox must be started from inside a checkout of machineguard")
}

// Programs returns the folder with etcd, the kube-* servers and oc, and fills it on first use.
func Programs(ctx context.Context, progress io.Writer) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(root, ".cache", "kubernetes")
	return filepath.Join(prefix, "bin"), installOnce(prefix, func() error { return installPrograms(ctx, root, prefix, progress) })
}

// nodePrograms returns the folder that node/install.sh fills, with a fresh build of the CSI plugin.
func nodePrograms(ctx context.Context, scripts string, progress io.Writer) (string, error) {
	prefix := filepath.Join(scripts, "..", "..", "..", ".cache", "node")
	err := installOnce(prefix, func() error {
		_, _ = fmt.Fprintf(progress, "Fetching a Node's programs from conda-forge and Debian into %s, once.\n", prefix)
		return runProcess(exec.CommandContext(ctx, filepath.Join(scripts, "install.sh"), prefix), prefix+".log")
	})
	if err != nil {
		return "", err
	}
	return prefix, build(filepath.Join(scripts, "csi"), filepath.Join(prefix, "bin", "csi"))
}

func installOnce(prefix string, install func() error) error {
	unlock, err := lock(prefix + ".lock")
	if err != nil {
		return err
	}
	defer unlock()

	// Written last, so that an interrupted installation is done again.
	stamp := filepath.Join(prefix, "complete")
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := install(); err != nil {
		return fmt.Errorf("installing the sandbox's programs: %w", err)
	}
	return os.WriteFile(stamp, nil, 0o600)
}

func installPrograms(ctx context.Context, root, prefix string, progress io.Writer) error {
	log := prefix + ".log"
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if conda, err := exec.LookPath(name); err == nil {
			_, _ = fmt.Fprintf(progress, "Fetching etcd, Kubernetes and oc from conda-forge into %s, once.\n", prefix)
			args := []string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
			return runProcess(exec.CommandContext(ctx, conda, append(args, condaPackages...)...), log)
		}
	}

	_, _ = fmt.Fprintf(progress, "No micromamba, mamba or conda found: building etcd and Kubernetes into %s.\n"+
		"This takes about 15 minutes on 2 cores, once.\n", prefix)
	// Kubernetes learns its version from the linker. Keep it in step with programs/go.mod.
	const stamp = "-X k8s.io/component-base/version."
	const version = stamp + "gitVersion=v1.37.2 " + stamp + "gitMajor=1 " + stamp + "gitMinor=37"
	for _, program := range [][2]string{
		{"etcd", "go.etcd.io/etcd/server/v3"},
		{"kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver"},
		{"kube-controller-manager", "k8s.io/kubernetes/cmd/kube-controller-manager"},
		{"kube-scheduler", "k8s.io/kubernetes/cmd/kube-scheduler"},
		{"oc", "k8s.io/kubernetes/cmd/kubectl"},
	} {
		_, _ = fmt.Fprintf(progress, "  building %s as %s\n", program[1], program[0])
		cmd := exec.CommandContext(ctx, "go", "build", "-ldflags", version, "-o", filepath.Join(prefix, "bin", program[0]), program[1])
		cmd.Dir = filepath.Join(root, "test", "sandbox", "programs")
		if err := runProcess(cmd, log); err != nil {
			return err
		}
	}
	return nil
}

// Binary returns the path of machineguard: MACHINEGUARD_BINARY, or else a build of the checkout.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("MACHINEGUARD_BINARY"); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("MACHINEGUARD_BINARY: %w", err)
		}
		return filepath.Abs(path)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "sandbox", "machineguard")
	return path, build(root, path)
})

func build(dir, program string) error {
	unlock, err := lock(program + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	cmd := exec.CommandContext(context.Background(), "go", "build", "-tags=kustomize_disable_go_plugin_support", "-o", program, ".")
	cmd.Dir = dir
	if err := runProcess(cmd, program+".log"); err != nil {
		return fmt.Errorf("building %s: %w", filepath.Base(program), err)
	}
	return nil
}

// lock waits for an exclusive lock, which the kernel drops if this program dies.
func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := appendTo(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), f.Close())
	}
	return func() { _ = f.Close() }, nil
}
