package webhook

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/fleet"
)

func TestServeHTTP(t *testing.T) {
	h := rigOn(fleet.NewView(fleet.New())).hooks[validateCheck]
	const head = `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1",`
	for _, tc := range []struct {
		name, body string
		code       int
		says       string
	}{
		{"a review", head + `"request": {"uid": "7", "operation": "CREATE", "object": {"spec": {}}}}`, http.StatusOK, head + `"response":{"uid":"7","allowed":false`},
		{"no request", `{}`, http.StatusBadRequest, "it has no request"},
		{"not JSON", `<html>`, http.StatusBadRequest, "invalid character"},
		{"too large", strings.Repeat(" ", maxReviewBytes+1), http.StatusBadRequest, "too large"},
	} {
		out := httptest.NewRecorder()
		h.ServeHTTP(out, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(tc.body)))
		if out.Code != tc.code || !strings.Contains(out.Body.String(), tc.says) {
			t.Errorf("%s: got %d %s", tc.name, out.Code, out.Body)
		}
	}
}
