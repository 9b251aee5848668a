package assess

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichPodsAreStranded(t *testing.T) {
	const (
		generated   = "generateName: x-, "
		terminating = `deletionTimestamp: "2026-05-04T12:00:00Z", `
		claim       = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}"
		usual       = "spec: {tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}"
		forEver     = "spec: {tolerations: [{operator: Exists}]}"
	)
	owner := func(kind, name string) string {
		return fmt.Sprintf("labels: {pod-template-hash: 5d9}, ownerReferences: [{kind: %s, name: %s, controller: true}]", kind, name)
	}
	web := generated + owner("ReplicaSet", "web-5d9")
	for name, tc := range map[string]struct {
		metadata, rest, workload string
		stranded                 bool
	}{
		"a StatefulSet's":                {generated + owner("StatefulSet", "db"), usual, "StatefulSet a/db", true},
		"the same, terminating":          {terminating + generated + owner("StatefulSet", "db"), usual, "StatefulSet a/db", true},
		"the same, finished":             {generated + owner("StatefulSet", "db"), "status: {phase: Failed}", "StatefulSet a/db", false},
		"a virtual machine's":            {generated + owner(kindVM, "vm"), usual, "VirtualMachineInstance a/vm", true},
		"an operator's, of a fixed name": {owner("StrimziPodSet", "kafka"), usual, "StrimziPodSet a/kafka", true},
		"a Deployment's":                 {web, usual, "Deployment a/web", false},
		"the same, with a claim":         {terminating + web, claim, "Deployment a/web", true},
		"the same, never evicted":        {web, forEver, "Deployment a/web", true},
		"the same, deleted by hand":      {terminating + web, forEver, "Deployment a/web", false},
		"a bare ReplicaSet's":            {generated + owner("ReplicaSet", "web"), usual, "ReplicaSet a/web", false},
		"a DaemonSet's":                  {generated + owner("DaemonSet", "logs"), claim, "DaemonSet a/logs", false},
		"a static pod":                   {owner("Node", "node"), forEver, "Node a/node", false},
		"a virtual machine's hotplug":    {generated + owner("Pod", "launcher"), claim, "Pod a/launcher", false},
		"a bare pod":                     {"", forEver, "Pod a/p", false},
		"the same, with a volume":        {"", claim, "Pod a/p", true},
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {namespace: a, name: p, %s}, %s}", tc.metadata, tc.rest), &pod); err != nil {
			t.Fatal(name, err)
		}
		if workload, stranded := WorkloadOf(&pod).String(), Stranded(&pod); workload != tc.workload || stranded != tc.stranded {
			t.Errorf("%s: it is of %s, and stranded is %t", name, workload, stranded)
		}
	}
}
