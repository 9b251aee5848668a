package main

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	namespace  = "machineguard"
	service    = "machineguard"
	selfSigned = "machineguard-self-signed"
	ca         = "machineguard-ca"
	serving    = "machineguard-serving-cert"

	day = 24 * time.Hour
)

// objects is a chain of two, so that renewing the serving certificate leaves the webhooks' CA bundle alone.
func objects() []runtime.Object {
	return []runtime.Object{
		issuer(selfSigned, cmapi.IssuerConfig{SelfSigned: &cmapi.SelfSignedIssuer{}}),
		// The CA keeps its key when it is renewed, so the old bundle and the new one trust the same certificates.
		certificate(ca, selfSigned, cmapi.RotationPolicyNever, cmapi.CertificateSpec{
			IsCA:        true,
			CommonName:  ca,
			Duration:    &metav1.Duration{Duration: 3650 * day},
			RenewBefore: &metav1.Duration{Duration: 365 * day},
			Usages:      []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageCertSign},
		}),
		issuer(ca, cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: ca}}),
		certificate(serving, ca, cmapi.RotationPolicyAlways, cmapi.CertificateSpec{
			DNSNames:    []string{service + "." + namespace + ".svc"},
			Duration:    &metav1.Duration{Duration: 90 * day},
			RenewBefore: &metav1.Duration{Duration: 30 * day},
			Usages:      []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageServerAuth},
		}),
	}
}

func issuer(name string, config cmapi.IssuerConfig) *cmapi.Issuer {
	return &cmapi.Issuer{
		TypeMeta:   metav1.TypeMeta{APIVersion: cmapi.SchemeGroupVersion.String(), Kind: cmapi.IssuerKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       cmapi.IssuerSpec{IssuerConfig: config},
	}
}

// certificate completes spec. The Secret gets the Certificate's name.
func certificate(name, issuer string, rotation cmapi.PrivateKeyRotationPolicy, spec cmapi.CertificateSpec) *cmapi.Certificate {
	spec.SecretName = name
	spec.IssuerRef = cmmeta.IssuerReference{Group: cmapi.SchemeGroupVersion.Group, Kind: cmapi.IssuerKind, Name: issuer}
	spec.PrivateKey = &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, Size: 256, RotationPolicy: rotation}
	return &cmapi.Certificate{
		TypeMeta:   metav1.TypeMeta{APIVersion: cmapi.SchemeGroupVersion.String(), Kind: cmapi.CertificateKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       spec,
	}
}
