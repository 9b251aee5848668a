package install

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/machineguard/machineguard/test/sandbox"
)

// requestedBy is the operator's mark on a Secret. Its value names the request.
const requestedBy = "cloudcredential.openshift.io/credentials-request"

// startCredentialOperator stands in for the Cloud Credential Operator. Like it, it holds each request with a
// finalizer, and deletes the Secret along with the request, whoever made it. Its Secrets name no cloud.
func startCredentialOperator(t *testing.T, c *sandbox.Cluster, manualMode bool) {
	const finalizer = "cloudcredential.openshift.io/deprovision"
	reconcile := func(ctx context.Context, request *unstructured.Unstructured) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: name, Name: cloudSecret, Annotations: map[string]string{requestedBy: client.ObjectKeyFromObject(request).String()},
		}}
		switch {
		case request.GetDeletionTimestamp() != nil:
			controllerutil.RemoveFinalizer(request, finalizer)
			return errors.Join(c.Client.Delete(ctx, secret), c.Client.Update(ctx, request))
		case controllerutil.AddFinalizer(request, finalizer):
			return c.Client.Update(ctx, request)
		case manualMode:
			return nil
		}
		return c.Client.Create(ctx, secret)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			var requests unstructured.UnstructuredList
			requests.SetAPIVersion("cloudcredential.openshift.io/v1")
			requests.SetKind("CredentialsRequestList")
			_ = c.Client.List(ctx, &requests) // The next pass tries again.
			for _, request := range requests.Items {
				_ = reconcile(ctx, &request)
			}
		}, time.Second/2)
	})
}

// TestUpgrade has the move of a Secret that the operator made.
func TestRemovingTheOldRequest(t *testing.T) {
	t.Parallel()
	c := sandbox.StartForTest(t, sandbox.Options{NoControllers: true})
	addPlatform(t, c)
	applyFiles(t, c, repo(t, "manifests/base/namespace.yaml"))
	startCredentialOperator(t, c, true)
	oc(t, c, "", "create", "secret", "generic", "-n", name, cloudSecret, "--from-literal=credentials=from ccoctl")
	oc(t, c, `
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: machineguard, finalizers: [cloudcredential.openshift.io/deprovision]}
spec: {secretRef: {name: machineguard-cloud-credentials, namespace: machineguard}}
status: {providerStatus: {user: minted}}`, "create", "-n", operatorNamespace, "-f", "-")
	requests := func() string { return oc(t, c, "", "get", "credentialsrequests", "-A", "-o", "name") }

	refuses(t, c, "make deploy IMG=a", "restore kube-system/aws-creds")
	refuses(t, c, helm(t, "4")+" install machineguard manifests/chart -n machineguard --set image=a", "run manifests/remove-old-request.sh")
	if requests() == "" || oc(t, c, "", "get", "deployments", "-A", "-o", "name") != "" {
		t.Error("a refusal deleted the request, or installed")
	}

	oc(t, c, "", "create", "secret", "generic", "-n", "kube-system", "aws-creds")
	mustShell(t, c, "manifests/remove-old-request.sh; manifests/remove-old-request.sh")
	kept := oc(t, c, "", "get", "secret", "-n", name, cloudSecret, "-o", "go-template={{base64decode .data.credentials}}")
	if requests() != "" || kept != "from ccoctl" {
		t.Errorf("the requests are %q, and the Secret holds %q", requests(), kept)
	}
}

// ccoctl takes each YAML document in its folder for a request, and makes a role for the request's service accounts.
func TestTheFolderForCcoctlHoldsOneRequest(t *testing.T) {
	_, folder, _ := strings.Cut(documented(t, "Cloud credentials"), "--credentials-requests-dir=")
	files, err := filepath.Glob(repo(t, strings.Fields(folder)[0]+"/*.y*ml"))
	must(t, err)
	objects, err := sandbox.ReadManifests(files...)
	must(t, err)
	if len(objects) != 1 || objects[0].GetKind() != "CredentialsRequest" {
		t.Fatalf("ccoctl would read %v", files)
	}
	if accounts, _, _ := unstructured.NestedStringSlice(objects[0].Object, "spec", "serviceAccountNames"); strings.Join(accounts, ",") != name {
		t.Errorf("the role would trust %q", accounts)
	}
	component, err := os.ReadFile(repo(t, "manifests/components/aws/kustomization.yaml"))
	must(t, err)
	token, _, _ := unstructured.NestedString(objects[0].Object, "spec", "cloudTokenPath")
	if !strings.Contains(string(component), "mountPath: "+path.Dir(token)+",") || !strings.Contains(string(component), "path: "+path.Base(token)+",") {
		t.Errorf("the operator would name the token %q, which is not the one that the component mounts", token)
	}
}
