package client_test

import (
	"context"
	"fmt"
	"log"

	"example.com/hoplog/log/client"
	"example.com/hoplog/verifier/trust"
)

// A reader takes the log's latest checkpoint, and then the entries that it covers.
func Example() {
	pins, err := trust.Load("trust.policy")
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New("https://log.example.com", pins)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	checkpoint, err := c.Checkpoint(ctx)
	if err != nil {
		log.Fatal(err)
	}
	err = c.Tree(checkpoint).Entries(ctx, 0, checkpoint.Size, func(index uint64, leaf []byte) error {
		_, err := fmt.Printf("%d %x\n", index, leaf)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
