package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// maxReviewBytes fits the two largest objects that an API server accepts.
const maxReviewBytes = 7 << 20

// ServeHTTP answers an AdmissionReview. controller-runtime's handler parses each one twice and builds several loggers
// for it, which costs more than the rules do.
func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	review, err := readReview(w, r)
	if err != nil {
		http.Error(w, "reading the AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	request := admission.Request{AdmissionRequest: *review.Request}
	response := h.Handle(r.Context(), request)
	if err := response.Complete(request); err != nil {
		http.Error(w, "encoding the patch: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response.AdmissionResponse}); err != nil {
		log.FromContext(r.Context()).Error(err, "Could not reply", "webhook", h.name, "requestUID", request.UID)
	}
}

func readReview(w http.ResponseWriter, r *http.Request) (review admissionv1.AdmissionReview, err error) {
	const usualSize = 4 << 10
	body := bytes.NewBuffer(make([]byte, 0, usualSize))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxReviewBytes)); err != nil {
		return review, err
	}
	if err := kjson.Unmarshal(body.Bytes(), &review); err != nil {
		return review, err
	}
	if review.Request == nil {
		return review, errors.New("it has no request")
	}
	return review, nil
}
