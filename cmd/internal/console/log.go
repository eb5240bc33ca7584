package console

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/hoplog/log/trust"
)

const logTimeout = 5 * time.Second

type logPage struct {
	Trust      *trust.Policy
	Checkpoint *trust.Checkpoint // nil if Problem says why
	Problem    string
	Root       string
	// A checkpoint holds no time. Its age is known from its witnesses, or else from its file.
	Dated     time.Time
	DatedBy   string
	Witnesses []witnessRow
	Blocked   string // why no run can start or end now
}

type witnessRow struct {
	trust.Witness
	Cosigned bool
	Away     string // why it does not cosign now
	Time     time.Time
}

func (req *request) showLog() error {
	ctx, cancel := context.WithTimeout(req.r.Context(), logTimeout)
	defer cancel()
	page := logPage{Trust: req.Recorder.Trust}
	latest, err := req.Recorder.Log.Checkpoint(ctx)
	if err != nil {
		page.Problem, latest = err.Error(), &trust.Checkpoint{}
	} else {
		page.Checkpoint, page.Root = latest, base64.StdEncoding.EncodeToString(latest.Root[:])
		page.Dated, page.DatedBy = req.dateOf(latest)
	}
	// A checkpoint can have its quorum while the witnesses that gave it are gone.
	away := map[string]string{}
	if status, err := req.Recorder.Log.Status(ctx); err == nil {
		page.Blocked = status.Blocked
		for _, w := range status.Witnesses {
			away[w.Name] = w.Away
		}
	}
	for _, w := range page.Trust.Witnesses {
		row := witnessRow{Witness: w, Away: away[w.Name]}
		if i := slices.IndexFunc(latest.Cosignatures, func(c trust.Cosignature) bool { return c.Name == w.Name }); i >= 0 {
			row.Cosigned, row.Time = true, latest.Cosignatures[i].Time
		}
		page.Witnesses = append(page.Witnesses, row)
	}
	return req.page("log", "Log", page)
}

func (req *request) dateOf(latest *trust.Checkpoint) (time.Time, string) {
	if at := req.Recorder.Trust.CosignedAt(latest); !at.IsZero() {
		return at, "by the witnesses' clocks"
	}
	path := filepath.Join(req.Recorder.Home.LogDir(), "checkpoint")
	signed, _ := os.ReadFile(path)
	if own, err := trust.Peek(signed); err == nil && own.Origin == latest.Origin {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime(), "by this machine's clock"
		}
	}
	return time.Time{}, "no witness has dated it"
}

func (req *request) downloadTrust() error {
	req.attach("trust.policy")
	req.w.Write(req.Recorder.Trust.Text())
	return nil
}
