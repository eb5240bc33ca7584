package api_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/hoplog/runner/api"
)

// Blue submits its defence, with the token that the host gave it.
func ExampleClient_SubmitDefence() {
	token := os.Getenv("HOPLOG_TOKEN")
	_, run, err := api.ReadToken(token)
	if err != nil {
		log.Fatal(err)
	}
	blue, err := api.NewClient("https://hoplog.example.com:7390", token, api.ClientOptions{})
	if err != nil {
		log.Fatal(err)
	}
	file := &api.File{Name: "defence.yaml", Data: []byte("input: {max_length: 4000}")}
	receipt, err := blue.SubmitDefence(context.Background(), run, api.Defence{File: file})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt.Summary)
}

func ExampleAllowed() {
	fmt.Println(api.Allowed(api.Operator, api.OpResults, "SEALED"), api.Allowed(api.Operator, api.OpResults, "RELEASED"))
	// Output: false true
}
