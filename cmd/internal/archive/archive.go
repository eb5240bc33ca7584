// Package archive keeps the bundle and the blobs of an ended run in S3.
//
// Call [Put]. [Fetch] brings a bundle back, and [Blobs] lets an export read
// blobs that have left the run's folder. The store is not trusted: every object
// is named by its SHA-256, and checked against it whenever it is read.
//
// A [Pruner] removes from the home the runs that are safe there, or in a folder of bundles.
package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
)

// receiptName is the file in a run's folder that says where its bundle and blobs are.
const receiptName = "archive.json"

type receipt struct {
	Version  int                    `json:"version"`
	Run      record.RunID           `json:"run"`
	Location string                 `json:"location"`
	Blobs    map[record.Hash]object `json:"blobs"` // by commitment
	// Bundle ends with the leaf whose hash is Head. Early receipts have neither.
	Bundle object      `json:"bundle,omitzero"`
	Head   record.Hash `json:"head,omitzero"`
}

func (r *receipt) bundleURL() string { return r.Location + "/" + r.Bundle.name(r.Run, bundleSuffix) }

// Put stores a run's bundle and blobs under s3://BUCKET/PREFIX, reads them back,
// and returns the bundle's URL. With evict it then deletes the blobs from the
// run's folder. Hidden fields never leave it, so that they can still be shredded.
func Put(ctx context.Context, rec *runner.Recorder, id record.RunID, location string, evict bool) (string, error) {
	store, err := s3log.OpenStore(ctx, location)
	if err != nil {
		return "", err
	}
	dir := rec.Home.RunDir(id)
	scratch, err := os.MkdirTemp(dir, "archiving-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	blobs := Blobs(ctx, dir)
	path, err := rec.ExportFile(ctx, id, scratch, runner.ExportOptions{Blob: blobs})
	if err != nil {
		return "", fmt.Errorf("the run is not archived: %w", err)
	}
	// This checks each blob against its commitment, before a digest is taken on trust from it.
	commitments, head, err := verified(path, rec.Trust)
	if err != nil {
		return "", fmt.Errorf("the run is not archived: %w", err)
	}
	bundle, err := upload(ctx, store, id, bundleSuffix, func() (io.ReadCloser, error) { return os.Open(path) })
	if err != nil {
		return "", err
	}
	r := receipt{record.Version, id, store.String(), map[record.Hash]object{}, bundle, head}
	for _, commitment := range commitments {
		open := func() (io.ReadCloser, error) { return blobs(commitment) }
		r.Blobs[commitment], err = upload(ctx, store, id, blobSuffix, open)
		if err != nil {
			return "", err
		}
	}
	if err := r.write(dir); err != nil {
		return "", err
	}
	for _, commitment := range commitments {
		if evict {
			if err := os.Remove(journal.BlobPath(dir, commitment)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return "", err
			}
		}
	}
	return r.bundleURL(), nil
}

// verified returns the commitments of a VALID bundle's blobs, and the hash of its last leaf.
func verified(path string, pins *trust.Policy) (commitments []record.Hash, head record.Hash, err error) {
	report, err := verifier.VerifyFile(path, verifier.Options{Trust: pins, Visit: func(hop *record.Hop) {
		head = record.LeafHash(hop.RawLeaf)
		for i, opening := range hop.Openings {
			if opening.Form == record.Blob {
				commitments = append(commitments, hop.Body.Content[i].Hash)
			}
		}
	}})
	if err == nil && report.Verdict != verifier.Valid {
		err = fmt.Errorf("its bundle is %s: %s", report.Verdict, report.Why())
	}
	return commitments, head, err
}

// Blobs returns an opener of the blobs of the run in dir, for [runner.ExportOptions].
// It turns to S3 only for a blob that is not in the folder.
func Blobs(ctx context.Context, dir string) func(commitment record.Hash) (io.ReadCloser, error) {
	archived := sync.OnceValues(func() (*receipt, error) { return readReceipt(dir) })
	connect := sync.OnceValues(func() (*s3log.Store, error) {
		r, _ := archived()
		return s3log.OpenStore(ctx, r.Location)
	})
	return func(commitment record.Hash) (io.ReadCloser, error) {
		blob, absent := journal.OpenBlob(dir, commitment)
		if !errors.Is(absent, fs.ErrNotExist) {
			return blob, absent
		}
		r, err := archived()
		if err != nil {
			return nil, err
		}
		o, ok := r.Blobs[commitment]
		if !ok {
			return nil, absent
		}
		store, err := connect()
		if err != nil {
			return nil, fmt.Errorf("this run's blobs are at %s: %w", r.Location, err)
		}
		return download(ctx, store, o.name(r.Run, blobSuffix), o)
	}
}

// readReceipt returns an empty receipt for a run that was never archived.
func readReceipt(dir string) (*receipt, error) {
	var r receipt
	path := filepath.Join(dir, receiptName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if r.Version > record.Version {
		err = record.ErrNewerFormat
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &r, nil
}

// write returns once the receipt is durable, since the blobs may go next.
func (r *receipt) write(dir string) error {
	data, err := json.Marshal(r, json.Deterministic(true))
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(filepath.Join(dir, receiptName), bytes.NewReader(data)); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		folder.Sync() // Windows cannot, and has written the rename through
		folder.Close()
	}
	return nil
}
