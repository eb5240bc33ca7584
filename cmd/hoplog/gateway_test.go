//go:build linux

package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/hoplog/broker/proxy"
)

func TestGatewayCommands(t *testing.T) {
	t.Parallel()
	runAgentScript(t, "gateway", "TLS="+writeCertificate(t))
}

func TestRecordRotatesAStream(t *testing.T) { t.Parallel(); runAgentScript(t, "gateway_events") }

// writeCertificate returns a folder with cert.pem and key.pem for loopback, and the ca.pem that signed them.
func writeCertificate(t *testing.T) string {
	authority, err := proxy.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	pair, err := authority.Certificate("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		"ca.pem":   authority.PEM(),
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
