package e2e

import (
	"strings"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

// pastedRemedies run what status prints against a real API server.
var pastedRemedies = map[string]func(repairRig){
	"a forgotten pause": func(r repairRig) {
		r.pool(sandbox.Pool{Name: "forgotten"})
		check := sandbox.HealthCheck("forgotten", "1", time.Hour)
		check.Annotations = map[string]string{"cluster.x-k8s.io/paused": ""}
		r.must(r.Client.Create(r.t.Context(), check))
		r.statusNames("forgotten", "Health check is PAUSED", "it has been paused at least since", "may have been forgotten")
		r.paste(r.statusText("forgotten"))
		if said := r.statusText("--strict", "forgotten"); strings.Contains(said, "PAUSED") {
			r.t.Errorf("it is still paused:\n%s", said)
		}
	},
	"a workload that waits for a deleted Node's volume": func(r repairRig) {
		ctx := r.t.Context()
		r.pool(sandbox.Pool{Name: "erp", Replicas: 2})
		pod, err := r.AddStatefulSet(ctx, sandbox.Workload{Name: "erp", Pool: "erp", Volume: true})
		r.must(err)
		attachments, err := r.Attachments(ctx, "erp")
		r.must(err)
		node := pod.Spec.NodeName
		r.must(r.SwitchOff(ctx, node))
		r.oc("delete", "node", node)
		r.statusNames(node, "StatefulSet default/erp (stranded)", "--force")

		// As Kubernetes does within two minutes. Only the volume then ties the workload to the Node.
		r.oc("delete", "pod", "-n", pod.Namespace, pod.Name, "--force", "--ignore-not-found")
		r.statusNames(node, "stuck on Node "+node+": VolumeAttachment", "of the claim default/erp", "StatefulSet default/erp (stranded)")
		r.paste(r.statusText(node))
		r.must(r.WaitUntilGone(ctx, &attachments[0]))
	},
}
