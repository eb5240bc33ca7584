package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
)

// ErrLogStarted means that a home's own log has a history, so that it is never made again.
var ErrLogStarted = errors.New("this home's log was started before, and a second history would be a fork")

// EnsureOwnLog makes the log in a home's folder on its first use, and never
// again. It refuses a folder that is older than a checkpoint that the home has seen.
func EnsureOwnLog(ctx context.Context, h *home.Home, policy *trust.Policy) error {
	present := func() bool {
		_, err := os.Stat(filepath.Join(h.LogDir(), "checkpoint"))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if present() {
		// Opening the log says best what else may be wrong with the folder.
		_, err := client.Folder(h.LogDir(), policy, client.WithMemory(h)).Checkpoint(ctx)
		if errors.Is(err, client.ErrOtherHistory) {
			return err
		}
		return nil
	}
	err := CreateOwnLog(ctx, h, server.Folder(h.LogDir(), nil))
	if err == nil || present() { // another first use may have been quicker
		return nil
	}
	if errors.Is(err, ErrLogStarted) {
		return fmt.Errorf("there is no log in %s, but %w. Put the folder back, rebuild it with "+
			"hoplog log refill --from %s, or name its server with --log URL", h.LogDir(), err, h.Dir)
	}
	return err
}

// CreateOwnLog starts the history of a home's log key in this storage.
func CreateOwnLog(ctx context.Context, h *home.Home, storage server.Storage) error {
	key, err := h.Key(home.Log)
	if err != nil {
		return err
	}
	started, err := hasHistory(h, record.KeyName(key.VKey()))
	if err != nil {
		return err
	}
	if started {
		return ErrLogStarted
	}
	if err := server.Create(ctx, storage, key); err != nil {
		return err
	}
	return rememberStored(ctx, h, storage)
}

// hasHistory reports whether a home has seen a checkpoint of this log, or has a run in it.
func hasHistory(h *home.Home, origin string) (bool, error) {
	seen, err := h.Newest(origin)
	if err != nil || seen != nil {
		return true, err
	}
	ids, err := RunIDs(h)
	for _, id := range ids {
		if theirs, _ := journal.OriginOf(h.RunDir(id)); theirs == origin {
			return true, nil
		}
	}
	return false, err
}

func rememberStored(ctx context.Context, h *home.Home, storage server.Storage) error {
	signed, err := storage.Read(ctx, "checkpoint")
	if err != nil {
		return err
	}
	cp, err := trust.Peek(signed)
	if err != nil {
		return err
	}
	return h.Remember(cp)
}
