package console_test

import (
	"fmt"
	"strings"

	"example.com/hoplog/runner/console"
	"example.com/hoplog/runner/report"
)

// With no trust file nothing is checked, and the page says so.
func ExampleWriteReport() {
	var page strings.Builder
	r, err := console.WriteReport(&page, "../../verifier/testdata/vectors/honest-released.hoplog", report.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(r.Verdict, strings.Contains(page.String(), "Nothing was checked"))
	// Output: UNVERIFIED true
}
