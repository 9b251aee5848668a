package aws

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
)

func ofType(state, name string) reply {
	return describedWith(instanceID, state, "<instanceType>"+name+"</instanceType>")
}

func typeInfo(name, hasStore string) reply {
	if hasStore != "" {
		hasStore = "<instanceStorageSupported>" + hasStore + "</instanceStorageSupported>"
	}
	return reply{200, `<DescribeInstanceTypesResponse><instanceTypeSet><item><instanceType>` + name + `</instanceType>` + hasStore + `
		</item></instanceTypeSet></DescribeInstanceTypesResponse>`}
}

// erased looks the instance up, checks that this takes exactly these replies, and returns what a stop erases.
func (m *mock) erased(t *testing.T, r cloud.Reader, replies ...reply) string {
	t.Helper()
	m.replies, m.asked = replies, nil
	got := expect(t, r, ref, cloud.Exists, "")
	if len(m.asked) != len(replies) {
		t.Errorf("requests: %v, want %d", m.asked, len(replies))
	}
	return got.StopErases
}

func TestEachTypeIsAskedAboutOnce(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for _, c := range []struct{ name, hasStore, want string }{{"m6i.large", "false", ""}, {"m6id.large", "true", "its instance store"}} {
		if got := m.erased(t, r, ofType("stopped", c.name)); got != "" {
			t.Errorf("a stopped %s loses %q", c.name, got)
		}
		first := m.erased(t, r, ofType("running", c.name), typeInfo(c.name, c.hasStore))
		if asked := m.asked[1].Get("InstanceType.1"); asked != c.name {
			t.Errorf("asked about %q, want %s", asked, c.name)
		}
		if second := m.erased(t, r, ofType("running", c.name)); first != c.want || second != c.want {
			t.Errorf("%s loses %q, then %q; want %q", c.name, first, second, c.want)
		}
	}
}

func TestAnUnknownTypeMayHaveAStore(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	running := ofType("running", "m6i.large")
	for answer, want := range map[reply]string{
		refusal(403, "UnauthorizedOperation"): "ec2:DescribeInstanceTypes, which the fencing component",
		refusal(500, "InternalError"):         "EC2 answered 500 InternalError",
		refusal(503, "RequestLimitExceeded"):  "EC2 is limiting our requests",
		typeInfo("t3.large", "false"):         "not about this type",
		typeInfo("m6i.large", ""):             "not about this type",
	} {
		r := New(m.dir)
		// The second lookup falls in the pause after a failure.
		for _, got := range []string{m.erased(t, r, running, answer), m.erased(t, r, running)} {
			if !strings.HasPrefix(got, "any instance store") || !strings.Contains(got, want) || strings.Contains(got, secretKey) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	if got := m.erased(t, New(m.dir), ofType("running", "")); !strings.Contains(got, "did not name its type") {
		t.Errorf("without a type: %q", got)
	}
}

func TestAPermissionThatComesLateIsUsed(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	p, err := parseProfile(connect.Secret{fileCredentials: staticKeys})
	if err != nil {
		t.Fatal(err)
	}
	a := &account{profile: p, http: m.Client(), regions: map[string]*region{}}
	stores := &a.region("us-east-1").stores
	running := ofType("running", "m6i.large")
	m.erased(t, a, running, refusal(403, "UnauthorizedOperation"))
	if pause := time.Until(stores.retryAt); pause <= failedPause || pause > deniedPause {
		t.Errorf("the pause is %v", pause)
	}
	stores.retryAt = stores.retryAt.Add(-deniedPause)
	if got := m.erased(t, a, running, typeInfo("m6i.large", "false")); got != "" {
		t.Errorf("a stop erases %q", got)
	}
}
