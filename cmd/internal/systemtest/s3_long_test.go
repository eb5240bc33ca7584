//go:build long && linux

package systemtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	_ "github.com/go-sql-driver/mysql"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
)

// startS3 runs SeaweedFS on loopback with one bucket, evidence, and points the AWS variables at it.
func (s *site) startS3() {
	ports := freePorts(8)
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": rand.Text(), "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": "http://127.0.0.1:" + ports[0], "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		s.t.Setenv(name, value)
	}
	args := []string{
		"server", "-dir=" + s.t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3",
		"-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
	}
	for i, name := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+name+".port="+ports[2*i], "-"+name+".port.grpc="+ports[2*i+1])
	}
	weed := s.start(tool(s.t, "weed"), args...)
	admin := s3.NewFromConfig(must(config.LoadDefaultConfig(s.ctx, config.WithRetryMaxAttempts(1))), s3log.Options)
	s.awaitUp(weed, func() error {
		_, err := admin.CreateBucket(s.ctx, &s3.CreateBucketInput{Bucket: aws.String("evidence")})
		return err
	})
	s.awaitUp(weed, func() error {
		return must(s3log.OpenStore(s.ctx, "s3://evidence")).Put(s.ctx, "ready", bytes.NewReader(make([]byte, 1<<16)))
	})
}

// startMySQL runs MariaDB on loopback, and returns the start of a DSN that lacks only the database.
func (s *site) startMySQL(databases ...string) string {
	port, data := freePorts(1)[0], s.t.TempDir()
	maria := s.start(tool(s.t, "mariadbd"), "--no-defaults", "--datadir="+data, "--socket="+filepath.Join(data, "s"),
		"--bind-address=127.0.0.1", "--port="+port, "--skip-grant-tables", "--skip-name-resolve",
		"--user="+must(user.Current()).Username)
	dsn := "root@tcp(127.0.0.1:" + port + ")/"
	db := must(sql.Open("mysql", dsn))
	defer db.Close()
	s.awaitUp(maria, db.Ping)
	for _, name := range databases {
		must(db.Exec("CREATE DATABASE " + name))
	}
	return dsn
}

func (s *site) awaitUp(p *process, try func() error) {
	s.t.Helper()
	s.eventually(p.Path+" is up", func() bool {
		time.Sleep(100 * time.Millisecond)
		if !p.running() {
			s.t.Fatalf("%s ended:\n%s", p.Path, p.said())
		}
		return try() == nil
	})
}

func TestLongTwoFrontsOnS3AndMySQL(t *testing.T) {
	s := newSite(t)
	dsn := s.startMySQL("log", "empty")
	s.startS3()
	t.Setenv("HOPLOG_MYSQL_DSN", dsn+"log")
	witness := s.tap(s.serve(s.witness...).url)
	s.requireWitness(witness.url)
	front := []string{"log", "serve", "--storage", "s3://evidence/log"}
	s.run(0, "log", "create", "--storage", "s3://evidence/log")
	first, second := s.serve(front...), s.serve(front...)
	log := s.tap(first.url, second.url)

	var runs []*process
	for range 4 {
		runs = append(runs, s.record(400, "--log", log.url))
	}
	// The load is held open, so the kill comes in the middle of it however fast the machine is.
	held := s.start(hoplog(), "record", "--events", "-", "--subject", "2", "--out", "bundles/", "--log", log.url)
	io.WriteString(held.stdin, "1\n")
	s.eventually("the load is under way", func() bool { return log.acknowledgements() > 16000 })
	if _, metrics := get(first.url + "/metrics"); strings.Contains(metrics, "hoplog_log_appended_total 0\n") {
		t.Error("the first front has taken no batch")
	}
	log.point(second.url)
	first.end(syscall.SIGKILL)
	io.WriteString(held.stdin, "2\n")
	held.stdin.Close()
	for _, run := range append(runs, held) {
		if run.wait() != 0 {
			t.Fatalf("%s\nThe log said:\n%s", run.said(), second.said())
		}
	}

	first = s.serve(front...)
	if states := s.settle(first.url); states[record.Sealed] != 5 {
		t.Errorf("runs: %v", states)
	}
	log.holdTo(must(client.New(second.url, s.trust())))
	witness.holdTo(must(client.New(first.url, s.trust())))
	s.run(0, "log", "check", "--storage", "s3://evidence/log")
	store := must(s3log.OpenStore(s.ctx, "s3://evidence/log"))
	s.eventually("old partial tiles are swept", func() bool {
		for width := 1; width <= 10; width++ {
			if tile, err := store.Get(s.ctx, fmt.Sprint("tile/0/000.p/", width)); err == nil {
				return tile.Close() != nil
			}
		}
		return true
	})

	// Half a restore: the bucket without its database, and the database without its bucket.
	for location, database := range map[string]string{"s3://evidence/log": "empty", "s3://evidence/other": "log"} {
		t.Setenv("HOPLOG_MYSQL_DSN", dsn+database)
		said := s.run(2, "log", "serve", "--storage", location, "--listen", "127.0.0.1:0")
		if !strings.Contains(said, "damaged or half restored") {
			t.Error(said)
		}
	}
	s.run(0, "log", "check", "--storage", "s3://evidence/log", "--mysql-dsn-file", s.file("dsn", dsn+"log\n"))
}

func (s *site) file(name, text string) string {
	os.WriteFile(s.path(name), []byte(text), 0o600)
	return name
}

func TestLongBundlesAndBlobsOnS3(t *testing.T) {
	s := newSite(t)
	s.startS3()
	content := make([]byte, 20<<20) // more than one part of an upload
	rand.Read(content)
	rec := must(runner.Connect(s.ctx, runner.Config{Home: s.home.Dir}))
	defer rec.Close()
	var blob journal.Content
	job := runner.Job{Subject: "large", Rules: events.Rules}
	id := must(rec.Record(s.ctx, job, func(_ context.Context, run *runner.Run) error {
		hop, stream := events.Hop(nil), run.NewStream("event")
		stream.Write(content)
		blob = must(stream.Finish())
		hop.Content[0] = blob
		_, err := run.Append(hop)
		return err
	})).Run
	verify := func(name string) { s.run(0, "verify", name, "--trust", s.home.TrustFile()) }
	put := func(status int, to string) string {
		return strings.TrimSpace(s.run(status, "archive", "put", id.String(), "--to", to, "--evict"))
	}

	local := journal.BlobPath(s.home.RunDir(id), blob.Hash())
	if said := put(2, "s3://no-such-bucket"); !strings.Contains(said, "check that it exists") {
		t.Error(said)
	}
	os.WriteFile(local, append([]byte{^content[0]}, content[1:]...), 0o600)
	if said := put(2, "s3://evidence/runs"); !strings.Contains(said, "not archived") {
		t.Error(said)
	}
	os.WriteFile(local, content, 0o600)
	put(0, "s3://evidence/first")
	if _, err := os.Stat(local); err == nil {
		t.Error("the blob was not evicted")
	}
	url := put(0, "s3://evidence/runs") // from S3 to S3
	s.run(0, "archive", "get", url, "--out", "fetched.hoplog")
	verify("fetched.hoplog")
	s.run(0, "export", id.String(), "--out", "again.hoplog")
	verify("again.hoplog")

	store := must(s3log.OpenStore(s.ctx, "s3://evidence"))
	for _, name := range []string{
		strings.TrimPrefix(url, "s3://evidence/"),
		fmt.Sprintf("runs/%s/%x-%d.blob", id, sha256.Sum256(content), len(content)),
	} {
		data := must(io.ReadAll(must(store.Get(s.ctx, name))))
		data[len(data)/2] ^= 1
		store.Put(s.ctx, name, bytes.NewReader(data))
	}
	said := s.run(1, "archive", "get", url, "--out", "bad.hoplog") + s.run(2, "export", id.String(), "--out", "bad.hoplog")
	if _, err := os.Stat(s.path("bad.hoplog")); err == nil || strings.Count(said, "is not what was archived") != 2 {
		t.Error(said)
	}
}
