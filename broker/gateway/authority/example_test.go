package authority_test

import (
	"crypto/x509"
	"fmt"
	"log"

	"example.com/hoplog/broker/gateway/authority"
)

// A client that trusts the run's authority accepts its certificate for a site.
func Example() {
	ca, err := authority.New()
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())

	served, err := ca.Certificate("shop.example")
	if err != nil {
		log.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(served.Certificate[0])
	if err != nil {
		log.Fatal(err)
	}
	_, err = leaf.Verify(x509.VerifyOptions{DNSName: "shop.example", Roots: roots})
	fmt.Println("trusted:", err == nil)
	// Output: trusted: true
}
