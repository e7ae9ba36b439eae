package suites

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

// CertificateExpiry is the expiry of every certificate, long after the last timer.
var CertificateExpiry = reconcilers.StartTime.AddDate(1, 0, 0)

// listClusterSecrets returns the certificate authorities and the kubeconfig, which the reconciler
// would otherwise generate randomly.
func listClusterSecrets() (secrets []client.Object) {
	addSecret := func(purpose string, data map[string][]byte) {
		secrets = append(secrets, &corev1.Secret{
			Name: Cluster.Name + "-" + purpose, Labels: map[string]string{clusterv1.ClusterNameLabel: Cluster.Name},
			Type: clusterv1.ClusterSecretType, Data: data,
		})
	}
	certificate, key := generateKeyPair()
	for _, purpose := range []string{"ca", "etcd", "proxy", "sa"} {
		addSecret(purpose, map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key})
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: certificate, ClientKeyData: key}},
	})
	must(err)
	addSecret("kubeconfig", map[string][]byte{"value": kubeconfig})
	return secrets
}

// generateKeyPair returns the same self-signed certificate and key on every call, as PEM. Ed25519
// signatures need no randomness.
func generateKeyPair() (certificate, key []byte) {
	privateKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: reconcilers.StartTime.AddDate(-1, 0, 0), NotAfter: CertificateExpiry,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(nil, template, template, privateKey.Public(), privateKey)
	must(err)
	key, err = x509.MarshalPKCS8PrivateKey(privateKey)
	must(err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
