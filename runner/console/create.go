package console

import (
	"cmp"
	"context"
	"errors"
	"mime/multipart"
	"net/http"
	"strings"

	examples "example.com/hoplog/deploy/examples/evaluation"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/console/internal/scenario"
	"example.com/hoplog/runner/defence"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
)

func init() {
	sections = append(sections, section{20, "Evaluations", "/evaluations", "flask"})
	routes["GET /evaluations"] = func(v *visit) error { return v.evaluations(http.StatusOK, &order{}, "") }
	routes["POST /evaluations"] = (*visit).createEvaluation
}

// listedEvaluations is how many the section's first page lists.
const listedEvaluations = 8

// An order is the form that creates an evaluation.
type order struct {
	Fields map[string]string
	files  map[string]*api.File
}

var orderFiles = map[string]int64{"pack": api.MaxPack, "defence": defence.MaxSize}

func (o *order) receive(part *multipart.Part) error {
	name := part.FormName()
	limit, isFile := orderFiles[name]
	data, err := readPart(part, "The "+safeName(name), cmp.Or(limit, maxInput))
	if !isFile {
		o.Fields[name] = strings.TrimSpace(string(data))
	} else if part.FileName() != "" {
		o.files[name] = &api.File{Name: safeName(part.FileName()), Data: data}
	}
	return err
}

// read refuses a bad file before there is a run, since the log counts every run as an attempt.
func (o *order) read() (red api.Pack, blue api.Defence, err error) {
	red = api.Pack{File: cmp.Or(o.files["pack"], &api.File{Name: "sample.yaml", Data: examples.Pack}), Column: o.Fields["column"]}
	cases, err := pack.Parse(red.File.Name, red.File.Data, pack.Options{Column: red.Column})
	if err == nil {
		_, err = evaluation.NewAttacks(cases, 0, 1)
	}
	if err != nil {
		return red, blue, err
	}
	if o.Fields["undefended"] == "" {
		blue.File = cmp.Or(o.files["defence"], &api.File{Name: "sample.yaml", Data: examples.Defence})
		_, err = defence.Parse(blue.File.Name, blue.File.Data)
	} else if o.files["defence"] != nil {
		err = errors.New("a defence was chosen, and so was to run with none: choose one of the two")
	}
	return red, blue, err
}

func (v *visit) evaluations(status int, o *order, problem string) error {
	all, err := v.roles.host.List(v.r.Context())
	if err != nil {
		return err
	}
	return v.render(status, "evaluations", "Evaluations", map[string]any{
		"Order": o, "Problem": problem, "Limits": orderFiles, "Scenarios": scenario.All,
		"Recent": all[:min(len(all), listedEvaluations)], "More": len(all) > listedEvaluations,
	})
}

func (v *visit) createEvaluation() error {
	o := &order{map[string]string{}, map[string]*api.File{}}
	if err := v.eachPart(api.MaxPack+defence.MaxSize, o.receive); err != nil {
		return err
	}
	reviewer, err := checkBrowserKey(o.Fields["key"])
	if err != nil {
		return err
	}
	red, blue, err := o.read()
	if err != nil {
		return v.evaluations(http.StatusBadRequest, o, err.Error())
	}
	stem, _, _ := strings.Cut(red.File.Name, ".")
	settings := api.Settings{Subject: cmp.Or(o.Fields["subject"], stem), Reviewer: reviewer}
	if url := o.Fields["model"]; url != "" {
		settings.Sampling = evaluation.NewPlan().Sampling
		settings.Sampling.URL, settings.Sampling.Name = url, cmp.Or(o.Fields["model-name"], "default")
	}
	// A browser that goes away must not leave a run with one half.
	ctx := context.WithoutCancel(v.r.Context())
	run, as, err := v.roles.Create(ctx, settings)
	if refused, ok := errors.AsType[*api.Error](err); ok {
		return v.evaluations(refused.Status, o, refused.Reason)
	} else if err != nil {
		return err
	}
	if _, err = as[api.Red].CommitPack(ctx, run, red); err == nil {
		_, err = as[api.Blue].SubmitDefence(ctx, run, blue)
	}
	if err != nil {
		as[api.Operator].Fail(ctx, run, "the pack or the defence was refused")
		return err
	}
	return v.seeOther("/evaluations/" + run.String())
}
