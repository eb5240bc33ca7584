package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/witness"
)

// TrustFile and Bundle are the names of the files that a reviewer needs, in [Config.Keep].
const (
	TrustFile = "trust.policy"
	Bundle    = "run.hoplog"
)

// Keys named under localhost tell a verifier that these servers are not independent.
const (
	logName     = "localhost/demo-log"
	witnessName = "localhost/demo-witness"
)

var errNoServers = skipped("the log and the witness did not start")

func (s *session) startServers(ctx context.Context) (string, error) {
	logKey, err := s.newKey(logName, "log.key")
	if err != nil {
		return "", err
	}
	if _, err = s.newKey(witnessName, "witness.key"); err != nil {
		return "", err
	}
	text, err := os.ReadFile(s.private("witness.key"))
	if err != nil {
		return "", err
	}
	cosigner, err := witness.ParseKey(string(text))
	if err != nil {
		return "", err
	}
	if err := s.createState(ctx); err != nil {
		return "", err
	}
	witnessURL, err := s.serve(ctx, "witness", "--key", s.private("witness.key"), "--log", logKey, "--state", s.private("witness"))
	if err != nil {
		return "", err
	}
	policy := fmt.Sprintf("log %s\n%s\nquorum %s\n", logKey, cosigner.TrustLine(witnessURL), witnessName)
	if err := errors.Join(os.WriteFile(s.kept(TrustFile), []byte(policy), 0o644), s.register()); err != nil {
		return "", err
	}
	logURL, err := s.serve(ctx, "log", "--key", s.private("log.key"), "--trust", s.kept(TrustFile),
		"--recorders", s.private("recorders"), "--dir", s.private("log"))
	if err != nil {
		return "", err
	}
	s.recorder, err = runner.Connect(ctx, runner.Config{Home: s.private("home"), LogURL: logURL, TrustFile: s.kept(TrustFile)})
	if err != nil {
		return "", err
	}
	s.onClose(s.recorder.Close)
	return fmt.Sprintf("the log is at %s, and needs the cosignature of %s", logURL, witnessURL), nil
}

// createState begins the log's history and the witness's memory of it.
func (s *session) createState(ctx context.Context) error {
	key, err := home.ReadKey(s.private("log.key"))
	if err != nil {
		return err
	}
	return errors.Join(server.Create(ctx, server.Folder(s.private("log"), nil), key), witness.Create(s.private("witness")))
}

// newKey writes a private key outside the recorder's home, and returns its public half.
func (s *session) newKey(name, file string) (vkey string, err error) {
	private, err := record.GenerateKey(name)
	if err != nil {
		return "", err
	}
	key, err := record.ParseKey(private)
	if err != nil {
		return "", err
	}
	return key.VKey(), home.WriteKey(s.private(file), private, key.VKey())
}

// register makes the recorder's home, and has the log admit it.
func (s *session) register() error {
	h, err := home.Open(s.private("home"))
	if err != nil {
		return err
	}
	for _, name := range []string{home.Recorder, home.Reviewer} {
		key, err := h.Key(name)
		if err != nil {
			return err
		}
		s.signers = append(s.signers, key.VKey())
	}
	return server.AddRecorder(s.private("recorders"), s.signers[0])
}

// serve starts "hoplog NAME serve" on a free port of loopback, and returns its URL once it is ready.
func (s *session) serve(ctx context.Context, name string, args ...string) (string, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)() // only while it starts
	cmd := exec.CommandContext(life, s.Program, append([]string{name, "serve", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Env = append(os.Environ(), "HOPLOG_HOME="+s.private("no-home"))
	cmd.SysProcAttr, cmd.WaitDelay = serverAttributes(), time.Second
	var complaints strings.Builder
	cmd.Stderr = &complaints
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return "", fmt.Errorf("the %s did not start: %w", name, err)
	}
	// Its state is about to be removed, so there is nothing to drain.
	end := func() error { stop(); cmd.Wait(); return nil }
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	url, ready := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if !ready {
		end()
		return "", fmt.Errorf("the %s did not start: %s", name, strings.TrimSpace(complaints.String()))
	}
	s.onClose(end)
	return url, nil
}
