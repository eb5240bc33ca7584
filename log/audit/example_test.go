package audit_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/verifier/trust"
)

func Example() {
	pins, err := trust.Load("trust.policy")
	if err != nil {
		log.Fatal(err)
	}
	auditor, err := audit.Open(audit.Config{Log: "copy-of-log", Trust: pins})
	if err != nil {
		log.Fatal(err)
	}
	defer auditor.Close()
	report, err := auditor.Check(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	report.Under("jailbreaks").WriteText(os.Stdout)
}
