package status

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/text"
)

const annotationPaused = "cluster.x-k8s.io/paused"

// pausedBy is the time by which a health check had been paused: the last write of the field manager that owns the
// annotation. It is zero if the object has no managedFields, as in files.
func pausedBy(check unstructured.Unstructured) time.Time {
	for _, entry := range check.GetManagedFields() {
		if entry.Time != nil && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+annotationPaused+`"`) {
			return entry.Time.Time
		}
	}
	return time.Time{}
}

func (b *builder) pauseCommands(check string) (pause, resume string) {
	object := "machinehealthcheck.machine.openshift.io/" + check
	return b.oc("annotate", object, annotationPaused+"="), b.oc("annotate", object, annotationPaused+"-")
}

func (b *builder) pauseCheck(check string) Remedy {
	pause, resume := b.pauseCommands(check)
	return Remedy{
		Kind: PauseHealthCheck, Object: check,
		Purpose:  "To stop its health check's deletes, which also holds machineguard's replacements and fences",
		Commands: []string{pause}, Undo: resume, UndoWhen: "When this is over",
	}
}

// pausedChecks makes an incident of every pause, since nothing else shows one that was forgotten until a host is lost.
func (b *builder) pausedChecks() (found []symptom) {
	for _, h := range b.checksInScope() {
		if h.Check.Paused() {
			found = append(found, b.pausedCheck(b.checks[h.Name]))
		}
	}
	return found
}

func (b *builder) pausedCheck(check assess.Budget) symptom {
	s := symptom{cause: PausedHealthCheck, object: "MachineHealthCheck " + check.Name}
	if by := b.pausedBy[check.Name]; !by.IsZero() {
		s = s.saying(remark{key: "paused", at: by, text: "it has been paused at least " + b.since(by)})
	}
	condition := "if the outage or maintenance is over"
	switch machines := text.Count(check.Machines, "Machine"); {
	case !b.knowsNodes():
	case len(check.UsedBy) == 0:
		said := "it selects " + machines + " and counts none as unhealthy, so the pause may have been forgotten"
		s = s.saying(remark{key: "idle", text: said})
	default:
		s = s.saying(remark{key: "busy", text: fmt.Sprintf("it selects %s, and counts %d as unhealthy", machines, len(check.UsedBy))})
		condition = "once its unhealthy Machines are back or may be deleted"
	}
	pause, resume := b.pauseCommands(check.Name)
	return s.curedBy(Remedy{
		Kind: ResumeHealthCheck, Object: check.Name, Purpose: "To resume it, " + condition,
		Commands: []string{resume}, Undo: pause, UndoWhen: undoIfMistaken,
	})
}
