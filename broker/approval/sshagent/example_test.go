package sshagent_test

import (
	"fmt"
	"log"

	"example.com/hoplog/broker/approval/sshagent"
	"example.com/hoplog/broker/policy"
	"example.com/hoplog/log/record"
)

// An approver finds their own key among a policy's approvers.
func ExampleFind() {
	p, err := policy.Load("policy.yaml")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := sshagent.Find(p.Approvers)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("signing as", record.KeyName(signer.VKey()))
}
