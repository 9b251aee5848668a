package fleet

import "slices"

// Workload is what a dead Node keeps from running elsewhere. It is read when needed, and never watched.
type Workload struct {
	Pods []Pod
	// Attachments are ours to delete only once the Node is gone. Until then its taint has Kubernetes detach them.
	Attachments []Attachment
	// Attached also counts those that are being detached already.
	Attached int
}

// Pod is one that could run on another Node.
type Pod struct {
	Meta
	Namespace string
	// Lingers is true if it has a finalizer, and so outlasts its deletion.
	Lingers bool
	// Claims names its PersistentVolumeClaims.
	Claims []string
}

// Attachment is a VolumeAttachment.
type Attachment struct {
	Meta
	// Volume is its claim, as namespace/name, or else the name of its PersistentVolume.
	Volume string
}

// Empty reports whether nothing is left.
func (w Workload) Empty() bool { return len(w.Pods)+len(w.Attachments) == 0 }

// Names lists the pods and the volumes, in order, as a Repair has them.
func (w Workload) Names() (pods, volumes []string) {
	for _, p := range w.Pods {
		pods = append(pods, p.Namespace+"/"+p.Name)
		for _, claim := range p.Claims {
			volumes = append(volumes, p.Namespace+"/"+claim)
		}
	}
	for _, a := range w.Attachments {
		volumes = append(volumes, a.Volume)
	}
	slices.Sort(pods)
	slices.Sort(volumes)
	return pods, slices.Compact(volumes)
}
