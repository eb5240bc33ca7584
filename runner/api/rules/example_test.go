package rules_test

import (
	"fmt"
	"log"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/api/rules"
)

// A reader decodes the content of a denial hop.
func ExampleDenial() {
	content := []byte(`{"operation": "results"}`) // from hop.Content(rules.ContentRequest)
	var denial rules.Denial
	if err := json.Unmarshal(content, &denial); err != nil {
		log.Fatal(err)
	}
	fmt.Println("refused:", denial.Operation)
	// Output: refused: results
}
