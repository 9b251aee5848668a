package vsphere

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

func TestOneSessionServesAllCallsUntilItExpires(t *testing.T) {
	r := newRig(t)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if _, err := r.Lookup(t.Context(), r.ref); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if logins := r.count("Login"); logins != 1 {
		t.Errorf("it logged in %d times", logins)
	}

	r.onCalls(func(*simulator.Method) types.BaseMethodFault {
		if r.calls["Login"] == 1 {
			return &types.NotAuthenticated{}
		}
		return nil
	})
	r.must(r.SwitchOff(t.Context(), r.ref))
	if logins, stops := r.count("Login"), r.count("PowerOffVM_Task"); logins != 2 || stops != 1 {
		t.Errorf("it logged in %d times, and sent %d stops", logins, stops)
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	r := newRig(t)
	r.write(server+filePassword, "not "+password)
	for range 3 {
		_, err := r.Lookup(t.Context(), r.ref)
		r.wantError(err, "check 127.0.0.1.username and 127.0.0.1.password")
	}
	if logins := r.count("Login"); logins != 1 {
		t.Errorf("it tried %d times", logins)
	}
	r.write(server+filePassword, password)
	r.lookUp()
}

func TestBadInputIsNamed(t *testing.T) {
	remove := func(name string) func(*rig) { return func(r *rig) { r.must(os.Remove(filepath.Join(r.dir, name))) } }
	for says, change := range map[string]func(*rig){
		"no file like <vCenter>.username":              remove(server + fileUser),
		`"127.0.0.1.password" must both be set`:        remove(server + filePassword),
		"put its CA in ca-bundle.pem":                  remove(fileCABundle),
		`"127.0.0.1.port" is not a port number`:        func(r *rig) { r.write(server+filePort, password) },
		`none for the Machine's vCenter "127.0.0.2\n"`: func(r *rig) { r.ref.VCenter = "127.0.0.2\n" },
		`"vsphere://x" is not like vsphere://<uuid>`:   func(r *rig) { r.ref.ProviderID = "vsphere://x" },
		"which of the vCenters": func(r *rig) {
			r.ref.VCenter = ""
			r.write("127.0.0.2"+fileUser, user)
			r.write("127.0.0.2"+filePassword, password)
		},
	} {
		r := newRig(t)
		change(r)
		_, err := r.Lookup(t.Context(), r.ref)
		r.wantError(err, says)
	}
}

func TestWhatIsNotAVCenterGivesNoAnswer(t *testing.T) {
	const envelope = `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>`
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	r := newRig(t)
	for says, handler := range map[string]http.HandlerFunc{
		"its reply cannot be read": reply(http.StatusOK, envelope+`</Body></Envelope>`),
		"is not a vCenter":         reply(http.StatusOK, envelope+`<RetrieveServiceContentResponse xmlns="urn:vim25"/></Body></Envelope>`),
		"it did not name":          reply(http.StatusInternalServerError, envelope+`<Fault><faultstring>`+password+`</faultstring></Fault></Body></Envelope>`),
		"503":                      reply(http.StatusServiceUnavailable, password),
		"307":                      reply(http.StatusTemporaryRedirect, ""),
	} {
		endpoint := httptest.NewTLSServer(handler)
		address, err := url.Parse(endpoint.URL)
		r.must(err)
		r.write(server+filePort, address.Port())
		r.write(fileCABundle, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw})))
		_, err = r.Lookup(t.Context(), r.ref)
		r.wantError(err, says)
		endpoint.Close()
	}
}
