package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/prometheus/client_golang/prometheus/testutil"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/watch"
	"github.com/machineguard/machineguard/policies"
)

const (
	validateCheck = "validate-machinehealthcheck"
	mutateCheck   = "mutate-machinehealthcheck"
	mutateMachine = "mutate-machine"
	validateSet   = "validate-machineset"
)

type rig struct {
	hooks   map[string]*hook
	records []*audit.Record
}

// newRig has the pools "two" and "ten", and a check that allows 40% of "ten".
func newRig(mode v1alpha1.AdmissionMode) *rig {
	f := fleet.New()
	for name, replicas := range map[string]int{"two": 2, "ten": 10} {
		f.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: name}, Replicas: replicas, TemplateLabels: map[string]string{"pool": name}})
	}
	f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "stored"},
		Check: policies.Parse([]byte(`{"metadata":{"name":"stored"},"spec":{"selector":{"matchLabels":{"pool":"ten"}},"maxUnhealthy":"40%"}}`))})
	f.Policies.Put(&fleet.Policy{Meta: fleet.Meta{Name: v1alpha1.PolicyName},
		Config: config.Resolve(v1alpha1.GuardPolicySpec{Admission: v1alpha1.AdmissionPolicy{Mode: mode}})})
	return rigOn(fleet.NewView(f))
}

func rigOn(view *fleet.View) *rig {
	r := &rig{hooks: map[string]*hook{}}
	for _, h := range newHooks(view, func(record *audit.Record) { r.records = append(r.records, record) }) {
		r.hooks[h.name] = h
	}
	return r
}

func request(name, object, old string) admission.Request {
	req := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		UID: "uid-1", Name: name, Namespace: "machines", Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Kind: "Kind"},
		UserInfo: authenticationv1.UserInfo{Username: "ann", Groups: []string{"admins"}},
	}}
	req.Object.Raw = []byte(object)
	if old != "" {
		req.Operation, req.OldObject.Raw = admissionv1.Update, []byte(old)
	}
	return req
}

func (r *rig) send(hook, name, object, old string) admission.Response {
	return r.hooks[hook].Handle(context.Background(), request(name, object, old))
}

func checkOn(pool, rest string) string {
	return fmt.Sprintf(`{"metadata":{"name":"new"},"spec":{"selector":{"matchLabels":{"pool":%q}},%s}}`, pool, rest)
}

func expectPatched(t *testing.T, response admission.Response, object, want string) {
	t.Helper()
	encoded, _ := json.Marshal(response.Patches)
	patch, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		t.Fatal(err)
	}
	got, err := patch.Apply([]byte(object))
	if err != nil || !response.Allowed || !jsonpatch.Equal(got, []byte(want)) {
		t.Errorf("allowed %v, error %v\ngot  %s\nwant %s", response.Allowed, err, got, want)
	}
}

func TestADenialListsEverythingAndIsAudited(t *testing.T) {
	r := newRig(v1alpha1.AdmissionEnforce)
	counter := metrics.AdmissionVerdicts.WithLabelValues("never-remediates", "denied")
	before := testutil.ToFloat64(counter)
	got := r.send(validateCheck, "new", checkOn("two", `"maxUnhealthy":"40%","unhealthyConditions":[{"type":"Ready","status":"False"}]`), "")

	lines := strings.Split(got.Result.Message, "\n")
	if got.Allowed || got.Result.Code != http.StatusForbidden || len(lines) != 3 || !strings.HasSuffix(lines[2], "(hasty-timeout)") ||
		lines[1] != `- spec.maxUnhealthy: "40%" of the 2 Machines selected rounds down to 0, so this check can never replace one; use 1 (never-remediates)` {
		t.Errorf("got %+v", got.Result)
	}
	if len(got.Warnings) != 1 || !strings.HasSuffix(got.Warnings[0], "(misses-dead-nodes)") {
		t.Errorf("got the warnings %q", got.Warnings)
	}
	if a := got.AuditAnnotations; a["verdict"] != "denied" || a["rules"] != "never-remediates,hasty-timeout" || a["request-uid"] != "uid-1" {
		t.Errorf("got the annotations %q", a)
	}
	if len(r.records) != 1 || r.records[0].User != "ann" || len(r.records[0].Findings) != 3 || !strings.Contains(string(r.records[0].Spec), `"40%"`) {
		t.Errorf("got the records %+v", r.records)
	}
	if rise := testutil.ToFloat64(counter) - before; rise != 1 {
		t.Errorf("the metric rose by %v", rise)
	}
}

func TestWhatIsAudited(t *testing.T) {
	unsafe := checkOn("two", `"maxUnhealthy":"40%"`)
	waived := strings.Replace(unsafe, `"name":"new"`, `"annotations":{"machineguard.io/waive":"never-remediates","machineguard.io/waive-reason":"lab"}`, 1)
	for _, c := range []struct {
		mode                    v1alpha1.AdmissionMode
		hook, object, old, want string
	}{
		{"Enforce", validateCheck, checkOn("two", `"maxUnhealthy":1`), "", ""},
		{"Enforce", validateCheck, checkOn("two", `"maxUnhealthy":0`), "", ""},
		{"Enforce", validateCheck, waived, "", "waived"},
		{"Enforce", validateCheck, unsafe, unsafe, "preexisting"},
		{"Warn", validateCheck, unsafe, "", "would-deny"},
		{"Fix", mutateCheck, unsafe, "", "fixed"},
		// The mutating webhook fails open, so the validating one must not count on it.
		{"Fix", validateCheck, unsafe, "", "denied"},
	} {
		r := newRig(c.mode)
		got := r.send(c.hook, "new", c.object, c.old)
		if got.Allowed != (c.want != "denied") || got.AuditAnnotations["verdict"] != c.want || (len(r.records) == 1) != (c.want != "") {
			t.Errorf("%+v: got %+v and %d records", c, got, len(r.records))
		}
	}
}

func TestOnlyFixModePatches(t *testing.T) {
	object := checkOn("ten", `"future":1,"nodeStartupTimeout":"30s","maxUnhealthy":"100%","unhealthyConditions":[`+
		`{"type":"Ready","status":"False","timeout":"120s"},{"type":"Ready","status":"Unknown"}]`)
	expectPatched(t, newRig("Fix").send(mutateCheck, "new", object, ""), object,
		checkOn("ten", `"future":1,"nodeStartupTimeout":"10m","maxUnhealthy":"50%","unhealthyConditions":[`+
			`{"type":"Ready","status":"False","timeout":"120s"},{"type":"Ready","status":"Unknown","timeout":"5m"}]`))
	for _, mode := range []v1alpha1.AdmissionMode{"Enforce", "Warn"} {
		if got := newRig(mode).send(mutateCheck, "new", object, ""); !reflect.DeepEqual(got, admission.Allowed("")) {
			t.Errorf("%s: got %+v", mode, got)
		}
	}
}

func TestALongReplyIsCut(t *testing.T) {
	conditions := strings.Repeat(`{"type":"Ready","status":"Unknown"},{},`, 49) + "{}"
	got := newRig("Enforce").send(validateCheck, "new", checkOn("two", `"maxUnhealthy":1,"unhealthyConditions":[`+conditions+`]`), "")
	if !strings.HasSuffix(got.Result.Message, "and 19 more") || len(got.Warnings) != maxLines+1 {
		t.Errorf("got %d warnings and %q", len(got.Warnings), got.Result.Message)
	}
}

func TestMachineDefaults(t *testing.T) {
	machine := func(annotations string) string {
		return `{"metadata":{"name":"m"` + annotations + `},"spec":{"future":{"a":1}}}`
	}
	const both = `"machineguard.io/drain-timeout":"1h","machineguard.io/unreachable-drain-timeout":"5m",` +
		`"machineguard.io/defaulted":"drain-timeout=1h,unreachable-drain-timeout=5m"`
	for given, want := range map[string]string{
		``:                         both,
		`,"annotations":null`:      both,
		`,"annotations":{}`:        both,
		`,"annotations":{"a":"b"}`: `"a":"b",` + both,
		`,"annotations":{"machineguard.io/drain-timeout":"soon"}`: `"machineguard.io/drain-timeout":"soon",` +
			`"machineguard.io/unreachable-drain-timeout":"5m","machineguard.io/defaulted":"unreachable-drain-timeout=5m"`,
	} {
		got := newRig("Enforce").send(mutateMachine, "m", machine(given), "")
		expectPatched(t, got, machine(given), machine(`,"annotations":{`+want+`}`))
		if (len(got.Warnings) == 1) != strings.Contains(given, "soon") {
			t.Errorf("%s: got the warnings %q", given, got.Warnings)
		}
	}
}

func TestMachineSets(t *testing.T) {
	set := func(replicas int, timeout string) string {
		return fmt.Sprintf(`{"spec":{"replicas":%d,"template":{"metadata":{"annotations":{"machineguard.io/drain-timeout":%q}}}}}`, replicas, timeout)
	}
	const stuck = `spec.replicas: 2 leaves MachineHealthCheck "stored" unable to act`
	for _, c := range []struct {
		name                       string
		mode                       v1alpha1.AdmissionMode
		object, old, denial, warns string
	}{
		{"well formed", "Enforce", set(10, "never"), "", "", ""},
		{"malformed", "Enforce", set(10, "1 h"), "", `"1 h" cannot be read`, ""},
		{"newly malformed", "Enforce", set(10, "1d"), set(10, "1 h"), `"1d" cannot be read`, ""},
		{"malformed before", "Enforce", set(9, "1 h"), set(10, "1 h"), "", ""},
		{"malformed in Warn mode", "Warn", set(10, "1 h"), "", "", "would be denied"},
		{"edited down", "Enforce", set(2, "1h"), set(10, "1h"), "", stuck},
		{"scaled down", "Enforce", `{"spec":{"replicas":2}}`, `{"spec":{"replicas":10}}`, "", stuck},
		{"scaled to nothing", "Enforce", `{"spec":{}}`, `{"spec":{"replicas":10}}`, "", ""},
		{"not scaled", "Enforce", set(2, "2h"), set(2, "1h"), "", ""},
	} {
		got := newRig(c.mode).send(validateSet, "ten", c.object, c.old)
		warnings := strings.Join(got.Warnings, "\n")
		if got.Allowed != (c.denial == "") || !strings.Contains(got.Result.Message, c.denial) ||
			(warnings == "") != (c.warns == "") || !strings.Contains(warnings, c.warns) {
			t.Errorf("%s: got %q and the warnings %q", c.name, got.Result.Message, warnings)
		}
	}
}

func TestOnlyTheRulesFailClosed(t *testing.T) {
	r := newRig("Fix")
	for name, h := range r.hooks {
		if got := r.send(name, "x", `{"metadata":1,"spec":1}`, ""); got.Allowed != (name != validateCheck) {
			t.Errorf("%s on nonsense: got %+v", name, got)
		}
		h.decide = func(admission.Request) (decision, error) { panic("a bug") }
		if got := r.send(name, "x", `{}`, ""); got.Allowed != (name != validateCheck) {
			t.Errorf("%s on a panic: got %+v", name, got)
		}
	}
}

func TestNothingIsJudgedBeforeTheFleetIsListed(t *testing.T) {
	r := rigOn(watch.New(nil, "machines").View)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, h := range r.hooks {
		got := h.Handle(ctx, request("new", checkOn("two", `"maxUnhealthy":1`), ""))
		if closed := name == validateCheck; got.Allowed == closed || len(got.Patches) > 0 || closed && got.Result.Code != http.StatusServiceUnavailable {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
