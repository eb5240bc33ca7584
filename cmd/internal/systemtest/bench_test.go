//go:build unix

package systemtest

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
)

var (
	window  = flag.Duration("window", 4*time.Second, "how long each append rate is measured")
	entries = flag.Int("entries", 5_000_000, "the size to which BenchmarkRatioLogGrowth takes the log")
)

// hopMaker returns a source of leaves that all differ, as Tessera's server drops repeats.
func hopMaker(recorder *record.Key) func(n int) [][]byte {
	leaf := record.Leaf{Class: record.ClassHop, Recorder: record.NewKeyID(recorder.VKey())}
	rand.Read(leaf.Run[:])
	return func(n int) [][]byte {
		leaves, memory := make([][]byte, n), make([]byte, 0, n*record.HopLeafSize)
		for i := range leaves {
			leaf.Seq++
			memory = leaf.Append(memory)
			leaves[i] = memory[i*record.HopLeafSize:]
		}
		return leaves
	}
}

// stock is Tessera's cmd/conformance/posix, as it comes.
type stock struct {
	*process
	http *http.Client
}

func (s *site) startStock() stock {
	address := "127.0.0.1:" + freePorts(1)[0]
	p := s.start(tool(s.t, "tessera-posix"),
		"--listen", address, "--storage_dir", s.t.TempDir(), "--private_key", s.home.KeyFile(home.Log))
	p.url = "http://" + address
	t := stock{p, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}}
	s.eventually("Tessera's server is up", func() bool { return p.running() && t.size() == 0 })
	return t
}

func (t stock) add(leaf []byte) int64 {
	resp := must(t.http.Post(t.url+"/add", "", bytes.NewReader(leaf)))
	defer resp.Body.Close()
	return must(strconv.ParseInt(string(must(io.ReadAll(resp.Body))), 10, 64))
}

func (t stock) size() int64 {
	resp, err := t.http.Get(t.url + "/checkpoint")
	if err != nil {
		return -1
	}
	defer resp.Body.Close()
	return int64(must(trust.Peek(must(io.ReadAll(resp.Body)))).Size)
}

// rate returns the entries a second that senders get acknowledged, after a second to connect and warm up.
func (s *site) rate(senders, batch int, send func(leaves [][]byte)) float64 {
	var sent atomic.Int64
	var stop atomic.Bool
	var group sync.WaitGroup
	for range senders {
		group.Go(func() {
			for next := hopMaker(s.recorder); !stop.Load(); sent.Add(int64(batch)) {
				send(next(batch))
			}
		})
	}
	// Both ends fall on an acknowledgement, or a large batch would count by chance.
	mark := func(after time.Duration) (int64, time.Time) {
		time.Sleep(after)
		before := sent.Load()
		s.eventually("entries are acknowledged", func() bool { return sent.Load() > before })
		return sent.Load(), time.Now()
	}
	from, start := mark(time.Second)
	to, end := mark(*window)
	stop.Store(true)
	group.Wait()
	return float64(to-from) / end.Sub(start).Seconds()
}

// BenchmarkRatioLogAppends gives each server the same leaves over loopback HTTP.
// Tessera's takes one a request, and is credited with its best concurrency.
// hoplog gets what one run's shipper sends, and then what 64 small runs send.
func BenchmarkRatioLogAppends(b *testing.B) {
	s := newSite(b)
	var best, connections float64
	for _, senders := range []int{256, 512, 1024, 2048, 4096} {
		t := s.startStock()
		if rate := s.rate(senders, 1, func(leaves [][]byte) { t.add(leaves[0]) }); rate > best {
			best, connections = rate, float64(senders)
		}
		t.end(syscall.SIGKILL)
		t.http.CloseIdleConnections()
	}
	log := must(client.New(s.serve("log", "serve", "--leaf-rate", "0").url, s.trust()))
	send := func(leaves [][]byte) { must(log.Append(s.ctx, s.recorder, leaves)) }
	one, many := s.rate(1, client.MaxBatch, send), s.rate(64, 256, send)
	b.ReportMetric(best, "tessera-entries/s")
	b.ReportMetric(connections, "tessera-connections")
	b.ReportMetric(one, "hoplog-entries/s")
	b.ReportMetric(many, "hoplog-64-runs-entries/s")
	b.ReportMetric(one/best, "ratio")
}

func median(samples int, do func()) float64 {
	times := make([]time.Duration, samples)
	for i := range times {
		start := time.Now()
		do()
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[samples/2].Seconds() * 1000
}

// BenchmarkRatioLoneEntry times one entry in an idle log: to a checkpoint from
// Tessera's server, and to a cosigned and verified inclusion proof from hoplog.
func BenchmarkRatioLoneEntry(b *testing.B) {
	s := newSite(b)
	next, t := hopMaker(s.recorder), s.startStock()
	theirs := median(7, func() {
		index := t.add(next(1)[0])
		s.eventually("a checkpoint covers it", func() bool { return t.size() > index })
	})
	s.requireWitness(s.serve(s.witness...).url)
	log := must(client.New(s.serve("log", "serve").url, s.trust()))
	ours := median(101, func() {
		leaves := next(1)
		index := must(log.Append(s.ctx, s.recorder, leaves))[0]
		cp, hash := must(log.Await(s.ctx, index)), record.LeafHash(leaves[0])
		path := must(log.Tree(cp).InclusionProof(s.ctx, index))
		if err := proof.VerifyInclusion(rfc6962.DefaultHasher, index, cp.Size, hash[:], path, cp.Root[:]); err != nil {
			b.Fatal(err)
		}
	})
	b.ReportMetric(theirs, "tessera-ms")
	b.ReportMetric(ours, "hoplog-ms")
	b.ReportMetric(ours/theirs, "ratio")
}

// BenchmarkRatioLogGrowth compares the append rate over the 250,000 entries before
// 500,000 and before 5,000,000, and then the disk used with the entries' bytes.
// Its batches do not end on a tile's edge, so each leaves partial tiles behind.
func BenchmarkRatioLogGrowth(b *testing.B) {
	const batch = 5000
	s := newSite(b)
	log := must(client.New(s.serve("log", "serve", "--leaf-rate", "0").url, s.trust()))
	next, size := hopMaker(s.recorder), 0
	grow := func(to int) float64 {
		from, start := size, time.Now()
		for ; size < to; size += batch {
			must(log.Append(s.ctx, s.recorder, next(batch)))
		}
		return float64(size-from) / time.Since(start).Seconds()
	}
	stretch := *entries / 20
	grow(*entries/10 - stretch)
	small := grow(*entries / 10)
	grow(*entries - stretch)
	large := grow(*entries)

	start := time.Now()
	must(log.Await(s.ctx, uint64(size-1)))
	swept := fmt.Sprint(size / 256)
	s.eventually("the sweep is done", func() bool {
		text, _ := os.ReadFile(filepath.Join(s.home.LogDir(), ".state", "swept"))
		return string(text) == swept
	})
	b.ReportMetric(time.Since(start).Seconds(), "s-to-settle")
	var used int64
	filepath.Walk(s.home.LogDir(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	b.ReportMetric(small, "small-entries/s")
	b.ReportMetric(large, "large-entries/s")
	b.ReportMetric(large/small, "ratio")
	b.ReportMetric(float64(used)/float64(size*record.HopLeafSize), "disk/entry-bytes")
}
