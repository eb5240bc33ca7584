package proxy

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

// lastingYears is how long a stored authority is valid.
const lastingYears = 10

// NewAuthorityFile returns the certificate and the private key of a new authority,
// as PEM, for a proxy whose clients must go on trusting it after a restart.
func NewAuthorityFile() ([]byte, error) {
	a, err := NewAuthority()
	if err != nil {
		return nil, err
	}
	template := *a.root
	template.RawSubject = nil
	template.Subject.CommonName = "hoplog gateway authority " + rand.Text()[:8]
	template.NotAfter = time.Now().AddDate(lastingYears, 0, 0)
	certificate, err := x509.CreateCertificate(rand.Reader, &template, &template, a.rootKey.Public(), a.rootKey)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(a.rootKey)
	file := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return append(file, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), err
}

// ParseAuthority reads what [NewAuthorityFile] made.
func ParseAuthority(file []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(file, file)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	switch {
	case !ok || !pair.Leaf.IsCA:
		return nil, errors.New("it is not an authority with an ECDSA key")
	case time.Now().After(pair.Leaf.NotAfter):
		return nil, fmt.Errorf("it expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	a, err := NewAuthority()
	if err != nil {
		return nil, err
	}
	a.root = pair.Leaf
	a.rootKey = key
	return a, nil
}
