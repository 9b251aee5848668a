package status

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ownedBy(pod *corev1.Pod, kind, name string) *corev1.Pod {
	pod.GenerateName = name + "-"
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	return pod
}

// waitingVM is a virtual machine whose new pod waits on another Node for a volume that node-1 still has.
func (s *scene) waitingVM(accessMode corev1.PersistentVolumeAccessMode) {
	s.add(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: v},
		spec: {nodeName: node-1, source: {persistentVolumeName: pv-1}}}`)
	s.add(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-1}, spec: {accessModes: [%s], claimRef: {namespace: shop, name: disk}}}`,
		accessMode)
	s.add(`{apiVersion: v1, kind: Node, metadata: {name: elsewhere}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	pod := ownedBy(s.pod(), "VirtualMachineInstance", "erp")
	pod.Spec.NodeName, pod.Status.Phase = "elsewhere", corev1.PodPending
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}
	pod.Spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
}

// repaired records the deletion of Machine a-old, which had Node node-old.
func (s *scene) repaired() {
	s.add(`{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {namespace: ns, name: r, creationTimestamp: "2030-01-02T11:00:00Z"},
		spec: {action: DeleteMachine, machine: {name: a-old}, pool: {name: a}, node: {name: node-old}, providerID: "x://old"},
		status: {outcome: Executed}}`)
}

func TestAStrandedWorkloadIsNamedOnceItsNodeIsDeleted(t *testing.T) {
	const vm = "VirtualMachineInstance shop/erp"
	s := newScene()
	s.waitingVM(corev1.ReadWriteOnce)
	says(t, s.report(t, ""), "Nothing is stuck", "!erp")

	s.node.Name = ""
	says(t, s.report(t, ""), "Node is gone", "Hits: "+vm+" (stranded)", "of the claim shop/disk")
	s.drained(time.Minute)
	says(t, s.report(t, ""), "WARNING Being deleted", vm+" (stranded)")

	s.machine.Name, s.set.Name = "", ""
	s.add(`{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {namespace: ns, name: r},
		spec: {action: DeleteMachine, machine: {name: a-1}, node: {name: node-1}}}`)
	for _, name := range []string{"", "node-1", "a-1"} {
		if in := s.report(t, name).Incidents; len(in) != 1 || in[0].Cause != Stranded || !slices.Equal(in[0].StrandedWorkloads, []string{vm}) {
			t.Errorf("status %s: got %+v", name, in)
		}
	}

	s = gathered()
	s.waitingVM(corev1.ReadWriteOnce)
	s.node.Name = ""
	says(t, s.reportFiles(t, nil), vm+" (stranded)")
}

func TestWhatIsCalledStranded(t *testing.T) {
	expectSayings(t, map[string]saying{
		"a StatefulSet on a hung host": {func(s *scene) { ownedBy(s.hung(), "StatefulSet", "db") }, []string{"StatefulSet shop/db (stranded)"}},
		"a pod that moves by itself":   {func(s *scene) { ownedBy(s.hung(), "ReplicaSet", "web") }, []string{"ReplicaSet shop/web", "!stranded"}},
		"a live drain": {func(s *scene) {
			s.deleting(time.Minute)
			ownedBy(s.pod(), "StatefulSet", "db")
		}, []string{"NOTICE", "StatefulSet shop/db", "!stranded"}},
		"a volume that two Nodes can have": {func(s *scene) {
			s.waitingVM(corev1.ReadWriteMany)
			s.node.Name = ""
		}, []string{"VolumeAttachment v", "!erp"}},
		"a pod on a deleted Node": {func(s *scene) {
			s.node.Name = ""
			ownedBy(s.pod(), "StatefulSet", "db")
		}, []string{"StatefulSet shop/db (stranded)", "$ " + deleteCommand + " --force --grace-period=0"}},
		"a pod that Kubernetes is collecting": {func(s *scene) {
			s.node.Name = ""
			pod := ownedBy(s.pod(), "StatefulSet", "db")
			pod.Status.Phase, pod.DeletionTimestamp, pod.Finalizers = corev1.PodFailed, new(ago(time.Minute)), []string{"example.com/keep"}
		}, []string{"Hits: StatefulSet shop/db"}},
	})
}

func TestANodeThatRegistersAgainIsReported(t *testing.T) {
	const again, fine = "WARNING Node has registered again after its Machine was deleted: Node node-old", "Nothing is stuck"
	const entry = `{apiVersion: machineguard.io/v1alpha1, kind: HistoryEntry, metadata: {namespace: ns, name: e,
		labels: {machineguard.io/type: Registration}}, spec: {type: Registration, objects: [{name: a-old, node: node-old}], began: %q}}`
	registers := func(s *scene, name, providerID string) {
		n := s.node.DeepCopy()
		n.Name, n.Spec.ProviderID, n.CreationTimestamp = name, providerID, ago(10*time.Minute)
		s.others = append(s.others, n)
	}
	s := newScene()
	s.repaired()
	registers(s, "node-old", "x://old")
	for _, name := range []string{"", "a", "a-old", "node-old"} {
		says(t, s.report(t, name), again, "Machine a-old, which is gone", "$ oc adm cordon node-old", "To undo: oc adm uncordon node-old")
	}
	says(t, s.report(t, "a-1"), "!registered")
	expectSayings(t, map[string]saying{
		"with no providerID yet": {func(s *scene) {
			s.repaired()
			registers(s, "node-old", "")
		}, []string{again}},
		"another instance has the name": {func(s *scene) {
			s.repaired()
			registers(s, "node-old", "x://by-hand")
		}, []string{fine}},
		"a new Machine awaits it": {func(s *scene) {
			s.repaired()
			registers(s, "node-old", "")
			s.creating(time.Minute)
			s.machine.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "node-old"}}
		}, []string{"!registered again"}},
		"a person deleted its Machine": {func(s *scene) {
			registers(s, "node-old", "x://old")
			s.add(entry, "2030-01-02T11:50:00Z")
		}, []string{again, "by HistoryEntry e it belonged to Machine a-old"}},
		"an earlier Node of its name registered again": {func(s *scene) {
			registers(s, "node-old", "x://by-hand")
			s.add(entry, "2030-01-01T11:50:00Z")
		}, []string{fine}},
		"with no record": {func(s *scene) { registers(s, "a-x7k2p", "x://old") },
			[]string{"WARNING Node is named after a pool, but has no Machine", "may have outlived", "!registered again"}},
		"a Node that was added by hand": {func(s *scene) { registers(s, "rack-1", "") }, []string{fine}},
	})
}
