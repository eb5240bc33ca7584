package verifier

import (
	"errors"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/replay"
)

// checkLifecycle moves the run's state on, and hands the hop to the run's rules.
func (v *verification) checkLifecycle(hop *record.Hop) {
	state, err := record.NextState(v.report.State, hop)
	if err != nil {
		v.Fail(replay.Lifecycle, "hop %d: %v", hop.Leaf.Seq, err)
		return
	}
	v.report.State = state
	if v.options.skipRules {
		return
	}
	v.checkUndecided(hop)
	switch hop.Body.Kind {
	case record.KindOpen:
		v.readSetting(hop)
	case record.KindFreeze:
		v.startReplay(hop)
	case record.KindRelease:
		if len(hop.Body.Content) > 0 {
			v.Fail(replay.Lifecycle, "the release, hop %d, adds content to a sealed run", hop.Leaf.Seq)
		}
	default:
		if hop.Body.Kind == replay.KindIsolation {
			v.Measure(hop)
		}
		if state == record.Failed {
			reason, _ := hop.Content(record.ContentReason)
			v.report.Reason = string(reason)
		}
		if hop.Body.Kind == replay.KindReceipts && v.takesReceipts() {
			v.ReadReceipts(hop)
		} else if v.replay != nil {
			v.replay.Step(hop)
		}
	}
}

// takesReceipts reports whether the run's rules know a model's host. To any others its hop is unknown.
func (v *verification) takesReceipts() bool {
	summary := v.report.Summary
	return v.Version >= replay.V2 && (summary.Evaluation != nil || summary.Agent != nil)
}

// checkUndecided keeps a hop that no rule decides from showing a decision, or an action that it belongs to.
func (v *verification) checkUndecided(hop *record.Hop) {
	switch b := &hop.Body; b.Kind {
	case record.KindOpen, record.KindFreeze, record.KindStart, record.KindTerminal, record.KindRelease,
		replay.KindIsolation, replay.KindReceipts:
		if b.Decision != "" || b.Ref != 0 {
			v.Fail(replay.Lifecycle, "hop %d (%s) cannot have a decision or refer to another hop", hop.Leaf.Seq, b.Kind)
		}
	}
}

func (v *verification) readSetting(open *record.Hop) {
	var setting record.Setting
	if !v.Decode(replay.Checkpoint, open, record.ContentSetting, &setting) {
		v.report.Solo = true
		v.report.SettingWithheld = true
		return
	}
	v.report.Solo = setting.Solo
	if setting.EmbeddedLog {
		v.Weak(replay.Checkpoint, "signed by the pinned log %s, whose key was in the recorder's own process", v.Origin)
	}
}

func (v *verification) startReplay(freeze *record.Hop) {
	v.froze = true
	run, err := rules.Start(&v.Ledger, freeze, v.options.Observers)
	if errors.Is(err, record.ErrNewerFormat) {
		v.unknownRules = err
	} else if v.Holds(replay.Lifecycle, err) {
		v.replay = run
		v.report.Rules = run.Rules
		v.report.Summary = run.Summary
		v.report.Member = rules.InSeries(run, freeze, v.options.joined)
		if v.report.Member != nil {
			v.replay = v.report.Member
			v.report.Place = v.report.Member.Place
		}
	}
}

// finishRun draws the conclusions that need every hop to have been seen.
func (v *verification) finishRun() {
	v.report.checkExpectations(&v.Ledger, v.options)
	v.checkPins()
	v.finishTimes()
	if v.ending == "" {
		v.Missing(replay.Terminal,
			"the terminal leaf is missing: the bundle stops after %s, so the run was cut off",
			text.Count(v.report.Hops, "hop"))
		v.Missing(replay.Lifecycle, "the run has no ending")
		return
	}
	v.finished = true
	if v.replay != nil {
		v.replay.Finish(v.ending)
		// Only the rules know which parties had to be measured.
		v.SumUpSandboxes()
		v.SumUpReceipts(v.pinsRole(replay.ModelHost), v.ending)
		v.SumUpCountersigned(v.pinsRole)
	}
	v.sumUpOpenings()
	v.Pass(replay.Chain, "each of %d hops follows from the one before", v.report.Hops)
	if v.waits.cited == 0 {
		v.Note(replay.Consistency, NotApplicable, "the run failed before it had a checkpoint to cite")
	} else {
		v.Pass(replay.Consistency, "the run waited for %s, all in the last one's history",
			text.Count(v.waits.cited, "checkpoint"))
	}
	story := "never frozen"
	if v.froze {
		story = "frozen in the log before any work began"
	}
	if v.report.SettingWithheld {
		story += "; one person may have played every role"
	} else if v.report.Solo {
		story += "; one person played every role"
	}
	v.Pass(replay.Lifecycle, "%s; %s", v.report.State, story)
}

// checkExpectations makes sure that this is the run that the reader meant.
func (r *Report) checkExpectations(l *replay.Ledger, o *Options) {
	for _, e := range []struct {
		check           replay.Check
		what, want, got string
	}{
		{replay.Chain, "run", o.RunID, r.Run},
		{replay.Chain, "subject", o.Subject, r.Subject},
		{replay.Terminal, "head", o.ExpectHead, r.Head},
		{replay.Lifecycle, "state", string(o.ExpectState), string(r.State)},
	} {
		// Without a terminal leaf the head and the state are missing, not wrong.
		cut := r.Head == "" && e.check != replay.Chain
		if e.want != "" && e.want != e.got && !cut {
			l.Fail(e.check, "the %s is %q, and %q was expected", e.what, e.got, e.want)
		}
	}
}
