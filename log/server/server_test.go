package server_test

import (
	"bytes"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
)

func TestAppendAwaitAndProve(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, _ := f.open()
	front := httptest.NewServer(s)
	defer front.Close()
	c := must(client.New(front.URL, f.Trust))

	first := f.publish(c, 3)
	leaves := f.hops(700)
	indexes := must(c.Append(f.ctx, f.recorder, leaves))
	last := must(c.Await(f.ctx, indexes[699]))
	if first.Size != 3 || last.Size != 703 || indexes[0] != 3 {
		t.Fatalf("sizes %d and %d, first index %d", first.Size, last.Size, indexes[0])
	}
	for _, reader := range []*client.Client{c, client.Folder(f.Dir, f.Trust)} {
		tree := reader.Tree(last)
		hash := record.LeafHash(leaves[300])
		path := must(tree.InclusionProof(f.ctx, 303))
		if err := proof.VerifyInclusion(rfc6962.DefaultHasher, 303, 703, hash[:], path, last.Root[:]); err != nil {
			t.Error(err)
		}
		path = must(tree.ConsistencyProof(f.ctx, 3))
		if err := proof.VerifyConsistency(rfc6962.DefaultHasher, 3, 703, path, first.Root[:], last.Root[:]); err != nil {
			t.Error(err)
		}
		if _, err := reader.Tree(first).InclusionProof(f.ctx, 1); err != nil {
			t.Errorf("an old checkpoint can no longer be read: %v", err)
		}
	}
}

// Tessera's own locks do not keep two drivers of one process apart.
func TestServersShareAFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var sent sync.Map
	var group sync.WaitGroup
	for range 4 {
		leaves := f.hops(350)
		group.Go(func() {
			_, c := f.open()
			for batch := range slices.Chunk(leaves, 70) {
				indexes := must(c.Append(f.ctx, f.recorder, batch))
				must(c.Await(f.ctx, indexes[69]))
				for i, index := range indexes {
					if _, taken := sent.LoadOrStore(index, batch[i]); taken {
						t.Errorf("index %d was given out twice", index)
					}
				}
			}
		})
	}
	group.Wait()
	c := client.Folder(f.Dir, f.Trust)
	err := c.Tree(must(c.Checkpoint(f.ctx))).Entries(f.ctx, 0, 1400, func(index uint64, leaf []byte) error {
		if want, _ := sent.Load(index); !bytes.Equal(leaf, want.([]byte)) {
			t.Errorf("entry %d is not the leaf that was acknowledged", index)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestClosePublishesAndThenRefuses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, c := f.open()
	f.add(c, 5)
	if err := s.Close(f.ctx); err != nil {
		t.Fatal(err)
	}
	if cp := must(client.Folder(f.Dir, f.Trust).Checkpoint(f.ctx)); cp.Size != 5 {
		t.Errorf("the checkpoint covers %d entries", cp.Size)
	}
	if _, err := c.Append(f.ctx, f.recorder, f.hops(1)); err == nil {
		t.Error("a closed log took a batch")
	}
}
