package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

func benchCheck(name, key, value string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"name":%q},"spec":{"selector":{"matchLabels":{%q:%q}},"maxUnhealthy":"40%%","nodeStartupTimeout":"10m",`+
		`"unhealthyConditions":[{"type":"Ready","status":"False","timeout":"5m"},{"type":"Ready","status":"Unknown","timeout":"5m"}]}}`, name, key, value)
}

// benchFleet has 5,000 Machines in 100 pools, each with a check.
func benchFleet() *fleet.Fleet {
	const prefix = "machine.openshift.io/"
	f := fleet.New()
	for i := range 5000 {
		pool := fmt.Sprint("pool-", i%100)
		labels := map[string]string{"pool": pool, "role": "worker", prefix + "cluster-api-cluster": "bench", prefix + "cluster-api-machine-type": "worker",
			prefix + "instance-type": "m6i.xlarge", prefix + "region": "us-east-1", prefix + "zone": "us-east-1a"}
		meta, id := fleet.Meta{Name: fmt.Sprint("machine-", i)}, fmt.Sprint("aws:///us-east-1a/i-", i)
		f.Machines.Put(&fleet.Machine{Meta: meta, Set: pool, ProviderID: id, Labels: labels})
		f.Nodes.Put(&fleet.Node{Meta: meta, ProviderID: id})
		f.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: pool}, Replicas: 50, TemplateLabels: labels})
		f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: pool}, Check: policies.Parse(benchCheck(pool, "pool", pool))})
	}
	return f
}

// BenchmarkAdmission serves a check that selects the whole fleet.
func BenchmarkAdmission(b *testing.B) {
	f := benchFleet()
	r := rigOn(fleet.NewView(f))
	req := request("all", string(benchCheck("all", "role", "worker")), "")
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: &req.AdmissionRequest})
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, h *hook, before func(i int)) {
		server := &admission.Webhook{Handler: h}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				before(i)
				in, out := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
				in.Header.Set("Content-Type", "application/json")
				server.ServeHTTP(out, in)
				if !bytes.Contains(out.Body.Bytes(), []byte(`"allowed":true`)) {
					b.Fatal(out.Body)
				}
			}
		})
	}
	still := func(int) {}
	run("mutate", r.hooks[mutateCheck], still)
	run("validate", r.hooks[validateCheck], still)
	run("validate-after-a-check-changed", r.hooks[validateCheck], func(i int) {
		f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "x"}, Check: policies.Parse(benchCheck("x", "pool", fmt.Sprint(i)))})
	})
	run("validate-after-a-machine-changed", r.hooks[validateCheck], func(i int) {
		f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: "x"}, Labels: map[string]string{"n": fmt.Sprint(i)}})
	})
}
