//go:build long && linux

package deploy

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// A shell runs command lines in a scratch copy of this folder.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T, tools ...string) *shell {
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "true" {
			t.Fatalf("%v: .ci/tools/deploy.sh installs it", err)
		} else if err != nil {
			t.Skipf("%v: .ci/tools/deploy.sh installs it", err)
		}
	}
	s := &shell{t, t.TempDir(), os.Environ()}
	source, _ := os.Getwd()
	s.env = append(s.env, "SOURCE="+source)
	s.run(`cd "$SOURCE" && cp -R --parents Containerfile systemd quadlet compose/compose.yaml compose/init.sh "$OLDPWD"`)
	return s
}

func (s *shell) command(line string) *exec.Cmd {
	// Not the test's context, which ends before the cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	time.AfterFunc(10*time.Minute, cancel)
	cmd := exec.CommandContext(ctx, "sh", "-ec", line)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env, time.Second
	return cmd
}

// run runs a line that must succeed, and returns all that it printed.
func (s *shell) run(line string) string {
	s.Helper()
	out, err := s.command(line).CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (s *shell) eventually(line string) {
	s.Helper()
	for limit := time.Now().Add(2 * time.Minute); s.command(line).Run() != nil; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(limit) {
			s.run(line)
			return
		}
	}
}

func (s *shell) build() {
	s.run(`cd "$SOURCE" && CGO_ENABLED=0 go build -o "$OLDPWD/bin/" ../cmd/hoplog`)
}

// expectFlagsExist has hoplog parse the command lines in text. With --help it stops there.
func (s *shell) expectFlagsExist(text, prefix string, want int) {
	lines := regexp.MustCompile(`(?m)^`+prefix+` (.*(?:serve|gateway) .*)$`).FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1)
	if len(lines) != want {
		s.Fatalf("%d command lines in:\n%s", len(lines), text)
	}
	for _, line := range lines {
		s.run("bin/hoplog " + strings.ReplaceAll(line[1], "$", "") + " --help")
	}
}

func TestLongUnitsAndQuadlets(t *testing.T) {
	s := newShell(t, "systemd-analyze", "quadlet")
	s.build()
	s.expectFlagsExist(s.run("cat systemd/*"), "ExecStart=/usr/local/bin/hoplog", 4)
	s.run(`sed -i "s|/usr/local/bin|$PWD/bin|" systemd/*`)
	// It only warns of a misspelt setting, and then goes on without it.
	if warnings := s.run("systemd-analyze verify --recursive-errors=no systemd/*"); warnings != "" {
		t.Error(warnings)
	}
	// Exposure is at most 2 on a scale of 10.
	s.run("systemd-analyze security --offline=true --threshold=20 systemd/hoplog-log.service")
	s.run("systemd-analyze security --offline=true --threshold=20 systemd/hoplog-witness.service")
	s.run("systemd-analyze security --offline=true --threshold=20 systemd/hoplog-gateway.service")

	units := s.run(`PODMAN=podman QUADLET_UNIT_DIRS=$PWD/quadlet quadlet -dryrun -no-kmsg-log`)
	s.expectFlagsExist(units, "ExecStart=.* localhost/hoplog", 2)
	for _, flag := range []string{"--read-only ", "--cap-drop all ", "no-new-privileges "} {
		if strings.Count(units, flag) != 2 {
			t.Errorf("not both containers have %s:\n%s", flag, units)
		}
	}
}

func TestLongComposeKeepsKeysAndStorageApart(t *testing.T) {
	s := newShell(t, "docker-compose")
	var config struct {
		Services map[string]struct {
			Environment, Networks map[string]any
			Volumes               []struct{ Source string }
			Ports                 []struct{ HostIP string }
		}
		Networks map[string]struct{ Internal bool }
	}
	text := s.run("S3_SECRET=hidden MARIADB_PASSWORD=hidden docker-compose -f compose/compose.yaml --profile s3 config --format json")
	if err := json.Unmarshal([]byte(text), &config, json.MatchCaseInsensitiveNames(true)); err != nil || len(config.Services) != 6 {
		t.Fatalf("%v\n%s", err, text)
	}
	for name, service := range config.Services {
		for _, volume := range service.Volumes {
			public := []string{"public", "ca-certificates.crt"}
			if volume.Source != name && !slices.Contains(public, filepath.Base(volume.Source)) {
				t.Errorf("%s mounts %s", name, volume.Source)
			}
		}
		storage := name == "s3" || name == "mariadb"
		for _, port := range service.Ports {
			if storage || port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
		networks := slices.Sorted(maps.Keys(service.Networks))
		if storage && !slices.Equal(networks, []string{"storage"}) || !config.Networks["storage"].Internal {
			t.Errorf("%s can be reached on %v", name, networks)
		}
		knowsSecret := slices.Contains(slices.Collect(maps.Values(service.Environment)), any("hidden"))
		if !storage && name != "log" && (knowsSecret || slices.Contains(networks, "storage")) {
			t.Errorf("%s can reach the log's storage", name)
		}
	}
}

// The services share one network with nothing in it but loopback, so the
// machine's own is not touched. Podman's default ulimits can exceed a machine's.
const unplugged = `
x-unplugged: &unplugged
  network_mode: none
  ulimits: {nofile: 4096, nproc: 4096}
  volumes: ["./hosts:/etc/hosts:ro"]
services:
  witness: {<<: *unplugged, networks: !reset []}
  log: {<<: *unplugged, networks: !reset [], ports: !reset [], network_mode: "${JOIN:-none}"}
  runner: {<<: *unplugged, networks: !reset [], ports: !reset [], network_mode: "${JOIN:-none}"}
  gateway: {<<: *unplugged, networks: !reset [], ports: !reset [], network_mode: "${JOIN:-none}"}
`

func TestLongComposeRecordsAWitnessedRun(t *testing.T) {
	s := newShell(t, "podman", "runc", "docker-compose", "nsenter", "curl")
	name := "hoplog-test-" + strings.ToLower(rand.Text())
	s.env = append(s.env, "HOPLOG_IMAGE=localhost/"+name, "COMPOSE_PROJECT_NAME="+name, "COMPOSE=docker-compose",
		"DOCKER_HOST=unix://"+s.dir+"/s",
		// The log's server stands in for a model, and its 404 for an answer.
		"GATEWAY_MODEL=http://log:7380/v1")
	s.build()
	s.run("podman --runtime runc build --quiet --network none --layers=false --file Containerfile --tag $HOPLOG_IMAGE bin")
	defer s.run("podman rmi $HOPLOG_IMAGE")

	service := s.command("exec podman --runtime runc system service --time=0 $DOCKER_HOST")
	if err := service.Start(); err != nil {
		t.Fatal(err)
	}
	defer service.Wait()
	defer service.Process.Signal(syscall.SIGTERM)
	s.eventually("test -S s")

	os.WriteFile(filepath.Join(s.dir, "compose/compose.override.yaml"), []byte(unplugged), 0o644)
	s.run("echo 127.0.0.1 localhost log witness >compose/hosts; chmod a+r compose/hosts")
	const compose = "cd compose; JOIN=service:witness docker-compose "
	defer func() {
		if t.Failed() {
			logs, _ := s.command(compose + "logs").CombinedOutput()
			t.Logf("%s", logs)
		}
		s.run(compose + "down --volumes")
	}()
	s.run("compose/init.sh log.example.com/evals")
	s.run(compose + "up --detach")
	s.eventually(compose + "logs runner | grep 'listening on'")

	s.run("echo {} >compose/public/events; chmod a+r compose/public/events")
	s.run(compose + `exec -T runner hoplog record --events /public/events --trust /public/trust.policy --out run.hoplog`)
	s.run(compose + "cp runner:/data ../home")
	report := s.run("bin/hoplog verify home/run.hoplog --trust compose/public/trust.policy --expect-state SEALED")
	if !strings.Contains(report, "localhost") {
		t.Errorf("the report does not say that the witness is no independent one:\n%s", report)
	}
	if keys := s.run("find home -name '*.key' | sort"); strings.Contains(keys, "log.key") || !strings.Contains(keys, "recorder.key") {
		t.Errorf("the runner holds:\n%s", keys)
	}

	s.eventually(compose + "logs gateway | grep 'listening on'")
	s.run(compose + "exec -T gateway hoplog gateway token bot >../token")
	reply := s.run(`pid=$(podman inspect --format '{{.State.Pid}}' $COMPOSE_PROJECT_NAME-gateway-1)
		enter="nsenter --target $pid --net"
		[ "$(id -u)" = 0 ] || enter="podman unshare $enter"
		$enter curl -sS --include --noproxy '*' -H "X-Api-Key: $(cat token)" 127.0.0.1:7391/v1/models`)
	if !strings.Contains(reply, "Hoplog-Run: ") {
		t.Errorf("the gateway answered:\n%s", reply)
	}
	s.run(compose + "stop gateway")
	s.run(compose + "cp gateway:/data/bundles ../bundles")
	s.run("bin/hoplog verify bundles/*.hoplog --trust compose/public/trust.policy --expect-state SEALED --require series")
}
