package server_test

import (
	"context"
	"fmt"
	"os"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
)

// A recorder appends a leaf, and waits for a checkpoint that covers it.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "log"))
	defer os.RemoveAll(dir)
	logKey, recorder := newKey("example.com/log"), newKey("recorder")
	folder := server.Folder(dir, nil)
	must(0, server.Create(ctx, folder, logKey))
	log := must(server.Open(ctx, server.Config{Storage: folder, Key: logKey, Recorders: []string{recorder.VKey()}}))
	defer log.Close(ctx)

	c := client.InProcess(log, must(trust.FromKey(logKey.VKey())))
	leaf := record.Leaf{Class: record.ClassHop, Recorder: record.NewKeyID(recorder.VKey()), Seq: 1}
	indexes := must(c.Append(ctx, recorder, [][]byte{leaf.Append(nil)}))
	checkpoint := must(c.Await(ctx, indexes[0]))
	fmt.Println(checkpoint.Origin, checkpoint.Size)
	// Output: example.com/log 1
}
