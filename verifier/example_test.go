package verifier_test

import (
	"fmt"
	"log"

	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/trust"
)

func ExampleVerifyFile() {
	pins, err := trust.Load("trust.policy")
	if err != nil {
		log.Fatal(err)
	}
	report, err := verifier.VerifyFile("run.hoplog", verifier.Options{Trust: pins, Require: []string{"isolation"}})
	if err != nil {
		log.Fatal(err) // there is no verdict
	}
	if report.Verdict != verifier.Valid {
		log.Fatal(report.Verdict, ": ", report.Why())
	}
	fmt.Println(report.Subject, report.State)
}
