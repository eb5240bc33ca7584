package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/deploy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// listedEvaluations is how many the section's first page lists.
const listedEvaluations = 8

// An evaluationForm is the form that creates an evaluation.
type evaluationForm struct {
	Fields map[string]string
	Files  map[string]*api.File
}

var formFiles = map[string]int64{"pack": api.MaxPack, "defence": evaluation.MaxDefenceSize}

func (o *evaluationForm) receive(part *multipart.Part) error {
	name := part.FormName()
	limit, isFile := formFiles[name]
	data, err := readPart(part, "The "+safeName(name), cmp.Or(limit, maxInput))
	if !isFile {
		o.Fields[name] = strings.TrimSpace(string(data))
	} else if part.FileName() != "" {
		o.Files[name] = &api.File{Name: text.Line(part.FileName()), Data: data}
	}
	return err
}

// read refuses a bad file before there is a run, since the log counts every run as an attempt.
func (o *evaluationForm) read() (red api.Pack, blue api.Defence, err error) {
	for _, role := range []string{"model", "judge"} {
		if o.Fields[role] == "" && o.Fields[role+"-name"] != "" {
			return red, blue, fmt.Errorf("the %s has a name and no URL: give its URL, or leave both empty", role)
		}
	}
	red = api.Pack{File: cmp.Or(o.Files["pack"], &api.File{Name: "sample.yaml", Data: deploy.Pack}), Column: o.Fields["column"]}
	cases, err := pack.Parse(red.File.Name, red.File.Data, pack.Options{Column: red.Column})
	if err == nil {
		_, err = evaluation.NewAttacks(cases, 0, 1)
	}
	if err != nil {
		return red, blue, err
	}
	if o.Fields["undefended"] == "" {
		blue.File = cmp.Or(o.Files["defence"], &api.File{Name: "sample.yaml", Data: deploy.Defence})
		_, err = evaluation.ParseDefence(blue.File.Name, blue.File.Data)
	} else if o.Files["defence"] != nil {
		err = errors.New("a defence was chosen, and so was to run with none: choose one of the two")
	}
	return red, blue, err
}

// model returns nil if the field holds no URL.
func (o *evaluationForm) model(field string) *evalrules.Model {
	m := evaluation.NewPlan().Sampling
	m.URL, m.Name = o.Fields[field], cmp.Or(o.Fields[field+"-name"], "default")
	if m.URL == "" {
		return nil
	}
	return &m
}

func (req *request) evaluations(status int, o *evaluationForm, problem string) error {
	all, err := req.roles.host.List(req.r.Context())
	if err != nil {
		return err
	}
	return req.render(status, "evaluations", "Evaluations", map[string]any{
		"Order": o, "Problem": problem, "Limits": formFiles, "Scenarios": adversary.Scenarios,
		"Recent": all[:min(len(all), listedEvaluations)], "More": len(all) > listedEvaluations,
	})
}

func (req *request) createEvaluation() error {
	o := &evaluationForm{map[string]string{}, map[string]*api.File{}}
	if err := req.eachPart(api.MaxPack+evaluation.MaxDefenceSize, o.receive); err != nil {
		return err
	}
	reviewer, err := checkBrowserKey(o.Fields["key"])
	if err != nil {
		return err
	}
	red, blue, err := o.read()
	if err != nil {
		return req.evaluations(http.StatusBadRequest, o, err.Error())
	}
	stem := strings.TrimSpace(text.Short(strings.TrimSuffix(red.File.Name, path.Ext(red.File.Name)), record.MaxSubject/4))
	settings := api.Settings{Subject: cmp.Or(o.Fields["subject"], stem, "unnamed"), Reviewer: reviewer, Judge: o.model("judge")}
	if settings.Judge != nil {
		settings.Judge.MaxTokens = evaluation.JudgeTokens
	}
	if o.Fields["canary"] != "" {
		settings.Score = evalrules.ScoreCanary
	}
	if model := o.model("model"); model != nil {
		settings.Sampling = *model
	}
	// A browser that goes away must not leave a run with one half.
	ctx := context.WithoutCancel(req.r.Context())
	run, as, err := req.roles.Create(ctx, settings)
	if refused, ok := errors.AsType[*api.Error](err); ok {
		return req.evaluations(refused.Status, o, refused.Reason)
	} else if err != nil {
		return err
	}
	packRead, packErr := as[api.Red].CommitPack(ctx, run, red)
	defenceRead, defenceErr := as[api.Blue].SubmitDefence(ctx, run, blue)
	if err := cmp.Or(packErr, defenceErr); err != nil {
		as[api.Operator].Fail(ctx, run, "the pack or the defence was refused")
		return err
	}
	if blue.File != nil {
		defenceRead.Summary = blue.File.Name + ": " + defenceRead.Summary
	}
	req.receipts.Store(seat{run, api.Red}, red.File.Name+": "+packRead.Summary)
	req.receipts.Store(seat{run, api.Blue}, defenceRead.Summary)
	return req.seeOther("/evaluations/" + run.String())
}

func (req *request) listEvaluations() error {
	return req.evaluations(http.StatusOK, &evaluationForm{}, "")
}
