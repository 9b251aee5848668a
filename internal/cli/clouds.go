package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/aws"
	"github.com/machineguard/machineguard/internal/cloud/baremetal"
	"github.com/machineguard/machineguard/internal/cloud/openstack"
	"github.com/machineguard/machineguard/internal/cloud/vsphere"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

const noCloud = "none"

// cloudKind is a value of --cloud.
type cloudKind struct {
	needsCredentials bool
	// open does no I/O. If what it returns is a manager.Runnable too, that is run.
	open func(cloudParts) cloud.Cloud
}

// cloudParts are what a cloud may be made of.
type cloudParts struct {
	credentials string
	api         client.Client
	view        *fleet.View
	namespace   string
}

// cloudKinds joins the names in the table of platforms to the packages, which the decisions must not import.
var cloudKinds = map[string]cloudKind{
	noCloud:     {false, func(cloudParts) cloud.Cloud { return nil }},
	"aws":       {true, func(p cloudParts) cloud.Cloud { return aws.New(p.credentials) }},
	"baremetal": {false, func(p cloudParts) cloud.Cloud { return baremetal.New(p.api, p.namespace, p.view) }},
	"openstack": {true, func(p cloudParts) cloud.Cloud { return openstack.New(p.credentials) }},
	"vsphere":   {true, func(p cloudParts) cloud.Cloud { return vsphere.New(p.credentials, p.view) }},
}

func cloudNames() string { return noCloud + ", " + strings.Join(evidence.Clouds(), ", ") }

type cloudFlags struct {
	cloud            string
	cloudCredentials string
}

func (f *cloudFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.cloud, "cloud", noCloud, "platform to ask for proof, and to fence on: one of "+cloudNames())
	flags.StringVar(&f.cloudCredentials, "cloud-credentials", "", "folder that holds the cloud Secret's keys as files")
}

func (f *cloudFlags) chosenCloud() (cloudKind, error) {
	kind, known := cloudKinds[f.cloud]
	switch given := f.cloudCredentials != ""; {
	case !known:
		return cloudKind{}, fmt.Errorf("--cloud is %q; use one of %s. On any other platform leave it out: "+
			"the out-of-service taint releases the workload of a host that you have switched off", f.cloud, cloudNames())
	case given == kind.needsCredentials:
		return kind, nil
	case !given:
		return cloudKind{}, fmt.Errorf("--cloud=%s needs --cloud-credentials", f.cloud)
	case f.cloud == noCloud:
		return cloudKind{}, errors.New("--cloud-credentials needs --cloud=NAME, to say whose they are")
	}
	return cloudKind{}, fmt.Errorf("--cloud=%s takes no --cloud-credentials", f.cloud)
}
