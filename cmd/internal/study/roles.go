package study

import (
	"context"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/sandbox"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// Roles returns the study in which every caller asks the control plane for every
// operation in every state. The engine runs the built-in parties, and need not isolate them.
func Roles(engine *sandbox.Engine) *Study {
	return &Study{
		Design: adversary.RolesDesign(),
		Observe: func(ctx context.Context, notebook *Notebook) error {
			return adversary.TryRoles(ctx, engine, func(a studyrules.Attempt) error { return notebook.Add(a) })
		},
	}
}
