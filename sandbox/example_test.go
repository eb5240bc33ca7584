package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/findings"
	"example.com/hoplog/sandbox/guest"
)

// A command runs only once its sandbox has been measured.
func Example() {
	guest.Main() // first in main: this binary is also the first process of each sandbox

	ctx := context.Background()
	engine, err := sandbox.Open(ctx, sandbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	box, err := engine.Start(ctx, sandbox.Spec{Name: "agent", HostSystem: true, Command: []string{"id"}, Stdout: os.Stdout})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	fmt.Println("isolation:", findings.Judge(box.Findings()).Isolation.Status)
	if err := box.Run(); err != nil {
		log.Print(err)
		return
	}
	if err := box.Wait(ctx); err != nil {
		log.Print(err)
	}
}
