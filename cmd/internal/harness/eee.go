package harness

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// eeeSchema is the version of Every Eval Ever's schema that is written.
const eeeSchema = "0.3.0"

var (
	modelID = regexp.MustCompile(`^\w([\w.-]{0,98}\w)?/\w([\w.-]{0,98}\w)?$`)
	notName = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

type object = map[string]any

// WriteEEE writes a record of Every Eval Ever for each task of a verified run, in that project's
// layout under dir, and returns the paths. model is [LOGGED=]DEVELOPER/NAME: a tool logs the name
// that it was given, which seldom says whose model it was.
func WriteEEE(r *report.Report, dir, model string) (paths []string, err error) {
	switch {
	case r.Verdict != verifier.Valid:
		return nil, errors.New("only a VALID bundle is exported. " + r.Headline())
	case len(r.Scores) == 0 || r.Verification.Claim.Figures == nil:
		return nil, errors.New("the bundle has no scores to export: hoplog eval records those")
	case r.State == record.Failed:
		return nil, errors.New("the run FAILED, so it has no result to export")
	}
	logged, id, err := chooseModel(r.Harness.Tasks, model)
	if err != nil {
		return nil, err
	}
	scores := r.Scores
	for i, task := range r.Harness.Tasks {
		own := scores[:len(task.Metrics)]
		scores = scores[len(task.Metrics):]
		if task.Model != logged || len(own) == 0 {
			continue
		}
		data, err := json.Marshal(eeeRecord(r, task, own, id), json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil {
			return paths, err
		}
		collection := notName.ReplaceAllString(fmt.Sprintf("%.20s-%.80s", task.Tool, task.Name), "-")
		file := filepath.Join(dir, "data", collection, filepath.FromSlash(id), recordName(r.Run, i)+".json")
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return paths, err
		}
		if err := atomic.WriteFile(file, bytes.NewReader(append(data, '\n'))); err != nil {
			return paths, err
		}
		paths = append(paths, file)
	}
	return paths, nil
}

func chooseModel(tasks []harnessrules.Task, model string) (logged, id string, err error) {
	var models []string
	for _, task := range tasks {
		models = append(models, task.Model)
	}
	models = slices.Compact(slices.Sorted(slices.Values(models)))
	at := strings.LastIndex(model, "=")
	logged, id = model[:max(at, 0)], model[at+1:]
	switch {
	case !modelID.MatchString(id):
		return "", "", errors.New("say whose model it was, as in --model-id HuggingFaceTB/SmolLM2-135M-Instruct")
	case at < 0 && len(models) == 1:
		return models[0], id, nil
	case at < 0 || !slices.Contains(models, logged):
		return "", "", fmt.Errorf("the tool calls its models %.80q: choose one with --model-id LOGGED=%s",
			models[:min(len(models), 10)], id)
	}
	return logged, id, nil
}

// recordName returns the version 4 UUID that names a record's file. It is the same for each export of a task.
func recordName(run string, task int) string {
	b := sha256.Sum256(fmt.Appendf(nil, "%s/%d", run, task))
	b[6] = b[6]&0x0f | 0x40
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func eeeRecord(r *report.Report, task harnessrules.Task, scores []harnessrules.Score, model string) object {
	var results []object
	for i, score := range scores {
		if score.IsSpread() {
			continue
		}
		uncertainty := object{"num_samples": score.Samples}
		if value, stated := standardError(score, scores); stated {
			uncertainty["standard_error"] = object{"value": value}
		}
		results = append(results, object{
			"evaluation_name": task.Name,
			"source_data": object{
				"dataset_name": task.Name, "source_type": "other",
				"additional_details": object{"hoplog_inputs_digest": r.Harness.Inputs.String()},
			},
			"metric_config": object{"metric_name": score.Metric, "lower_is_better": task.Metrics[i].LowerIsBetter},
			"score_details": object{
				"score": score.Value, "uncertainty": uncertainty, "details": object{"hoplog_basis": r.Basis(score)},
			},
		})
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	library := map[string]string{harnessrules.Inspect: "inspect_ai", harnessrules.LMEval: "lm_eval"}[task.Tool]
	return object{
		"schema_version":       eeeSchema,
		"evaluation_id":        task.Name + "/" + model + "/" + now,
		"evaluation_timestamp": strconv.FormatInt(r.Opened.Unix(), 10),
		"retrieved_timestamp":  now,
		"source_metadata": object{
			"source_name": "hoplog", "source_type": "evaluation_run",
			"source_organization_name": "unknown", "evaluator_relationship": "other",
			"additional_details": object{
				"hoplog_run": r.Run, "hoplog_head": r.Verification.Head, "hoplog_log": r.Verification.Origin,
				"hoplog_scores_check": string(r.ScoresCheck().Status),
			},
		},
		"eval_library": object{"name": cmp.Or(library, task.Tool), "version": cmp.Or(task.Version, "unknown")},
		"model_info": object{
			"name": cmp.Or(task.Model, model), "id": model, "developer": path.Dir(model),
			"additional_details": object{"deployment_type": "unknown", "model_availability": "unknown"},
		},
		"evaluation_results": results,
	}
}

// standardError finds that of a mean: lm-eval's is METRIC_stderr, and Inspect's is stderr beside it.
func standardError(mean harnessrules.Score, scores []harnessrules.Score) (float64, bool) {
	for _, s := range scores {
		if s.Metric == mean.Metric+"_stderr" || mean.Recomputed && s.Metric == path.Dir(mean.Metric)+"/stderr" {
			return s.Value, true
		}
	}
	return 0, false
}
