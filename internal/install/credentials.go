package install

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// checkOldRequest finds the CredentialsRequest that `oc apply` leaves behind when it upgrades an older installation.
// A failed read goes unreported, since most installations never had one.
func (in *inspection) checkOldRequest(ctx context.Context) {
	key := client.ObjectKey{Namespace: "openshift-cloud-credential-operator", Name: name}
	var request unstructured.Unstructured
	request.SetAPIVersion("cloudcredential.openshift.io/v1")
	request.SetKind("CredentialsRequest")
	if in.client.Get(ctx, key, &request) == nil {
		in.problem("CredentialsRequest %s can block OpenShift's upgrades if it fails: "+
			"run manifests/remove-old-request.sh, and upgrade machineguard", key)
	}
}
