package endpoint

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t *testing.T, path, text string) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, err)
	must(t, f.Close())
}

func expect(t *testing.T, c *Collector, want ...string) {
	t.Helper()
	var got []string
	for _, e := range c.look() {
		must(t, e.Check())
		got = append(got, filepath.Base(e.What()))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("collected %q, want %q", got, want)
	}
}

func TestNothingIsCollectedUnlessNamed(t *testing.T) {
	dir := t.TempDir()
	links := filepath.Join(dir, "links")
	add(t, links, "")
	for _, config := range []CollectConfig{{}, {Folder: filepath.Join(dir, "no")}, {Links: filepath.Join(dir, "no")}, {Links: links, Ignore: links}} {
		if _, err := NewCollector(config); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}

func TestFolder(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	add(t, in("old.exe"), "")
	var notices []string
	c, err := NewCollector(CollectConfig{Folder: dir, Ignore: in("events.jsonl"), Notice: func(s string) { notices = append(notices, s) }})
	must(t, err)
	must(t, os.Mkdir(in("folder"), 0o700))
	for _, name := range []string{"old.exe", "events.jsonl", "a.exe.crdownload", "b.pdf", "folder/deep.exe"} {
		add(t, in(name), "x")
	}
	expect(t, c, "b.pdf")
	must(t, os.Rename(in("a.exe.crdownload"), in("a.exe")))
	expect(t, c, "a.exe")
	must(t, os.RemoveAll(dir))
	expect(t, c)
	expect(t, c)
	if len(notices) != 1 {
		t.Errorf("a lost folder gives the notices %q", notices)
	}
}

func TestLinks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "links")
	add(t, path, "\ufeffold.example")
	c, err := NewCollector(CollectConfig{Links: path})
	must(t, err)
	add(t, path, "\r\n# a note\r\n\r\na.example\r\na.example\r\nb.exa")
	expect(t, c, "a.example", "a.example")
	add(t, path, "mple")
	expect(t, c)
	expect(t, c, "b.example")
	must(t, os.WriteFile(path, []byte("c.example\nb.example\n"), 0o600))
	expect(t, c, "c.example")
	expect(t, c)
}

// The collector is shown only processes that the test started.
func TestShellsAndTheWholeChain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it starts sh")
	}
	var pids []int32
	begin := func(name string, args ...string) {
		cmd := exec.Command(name, args...)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		must(t, cmd.Start())
		t.Cleanup(func() { in.Close(); cmd.Wait() })
		// Its echo shows that it is the program that it will be.
		in.Write([]byte("ready\n"))
		_, err := bufio.NewReader(out).ReadString('\n')
		must(t, err)
		pids = append(pids, int32(cmd.Process.Pid))
	}
	const script = "while read line; do echo $line; done"
	folder, links := t.TempDir(), filepath.Join(t.TempDir(), "links")
	add(t, links, "")
	begin("sh", "-c", script)
	c, err := NewCollector(CollectConfig{Folder: folder, Links: links, Processes: func() ([]int32, error) { return pids, nil }})
	must(t, err)

	file := filepath.Join(folder, "invoice.pdf.sh")
	add(t, links, "https://example.com/invoice\n")
	add(t, file, script)
	begin("cat")
	begin("sh", file)
	events := c.look()
	if len(events) != 3 || events[2].Command != "sh "+file || !strings.HasPrefix(filepath.Base(os.Args[0]), events[2].Parent) {
		t.Fatalf("collected %+v", events)
	}
	expect(t, c)
	engine, _ := endpointrules.NewEngine(DefaultRules())
	for i := range events {
		must(t, engine.Add(endpointrules.Sighting{Hop: uint64(i), Event: &events[i]}))
	}
	if alerts := engine.Alerts(); len(alerts) != 1 || !slices.Contains(alerts[0].Rules, "link-download-launch") {
		t.Errorf("the alerts are %v", alerts)
	}
	if _, seen := newShells(nil, "somebody else").launch(pids[2]); seen {
		t.Error("another user's shell is collected")
	}
}

func TestRunLooksOnceMoreAtTheEnd(t *testing.T) {
	dir := t.TempDir()
	c, err := NewCollector(CollectConfig{Folder: dir})
	must(t, err)
	add(t, filepath.Join(dir, "late.exe"), "")
	ctx, stop := context.WithCancel(t.Context())
	stop()
	var out strings.Builder
	if n, err := c.Run(ctx, &out, time.Hour); n != 1 || err != nil || !strings.HasSuffix(out.String(), "late.exe\"}\n") {
		t.Errorf("wrote %d events: %q, %v", n, &out, err)
	}
}
