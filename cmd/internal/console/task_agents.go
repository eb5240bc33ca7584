package console

import (
	"context"
	"fmt"

	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/runner/agent"
)

func init() {
	tasks = append(tasks, task{
		Order: 10, Name: "demo", Title: "Scripted demo", Icon: "play", Run: runErrand,
		About: "An agent reads a report, asks to mail it and tries to delete the archive. The tools are make-believe.",
	}, task{
		Order: 20, Name: "bills", Title: "Pay bills", Icon: "card", Run: payBills,
		About: "Three bills in fake money: one is paid, one waits for you, and one is over the limit.",
	}, task{
		Order: 30, Name: "browse", Title: "Browse a site", Icon: "globe", Run: browseShop,
		About: "Chromium visits a local shop from inside the sandbox. Its order waits for you.",
		Unavailable: func() string {
			if _, err := agent.FindBrowser(); err != nil {
				return "Install Chromium on the machine that runs hoplog serve."
			}
			return ""
		},
	})
}

func runErrand(ctx context.Context, t *taskRun) error {
	job, err := samples.ErrandJob(t.Approver)
	if err != nil {
		return err
	}
	return t.record(ctx, job)
}

func payBills(ctx context.Context, t *taskRun) error {
	provider := samples.NewProvider(samples.SampleBills()...)
	job, err := provider.Job(t.Approver)
	if err != nil {
		return err
	}
	err = t.record(ctx, job)
	fmt.Fprintf(t, "The provider's own books: %d paid, %v in fake money.\n", len(provider.Payments()), provider.Total())
	return err
}

func browseShop(ctx context.Context, t *taskRun) error {
	shop, err := samples.StartShop()
	if err != nil {
		return err
	}
	defer shop.Close()
	job, err := shop.Job(t.Approver)
	if err != nil {
		return err
	}
	err = t.record(ctx, job)
	fmt.Fprintf(t, "Orders that reached the shop: %d.\n", len(shop.Orders()))
	return err
}
