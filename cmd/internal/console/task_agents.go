package console

import (
	"context"
	"fmt"

	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/runner/agent"
)

func runErrand(ctx context.Context, t *taskRun) error {
	job, err := samples.ErrandJob(t.Approver)
	if err != nil {
		return err
	}
	return t.record(ctx, job)
}

func payBills(ctx context.Context, t *taskRun) error {
	// With two bills that ask, one run can show an approval and a denial.
	phone := samples.Bill{Reference: "phone-03", Payee: "Example Telecom", Cents: 75_00}
	provider := samples.NewProvider(append(samples.SampleBills(), phone)...)
	job, err := provider.Job(t.Approver)
	if err != nil {
		return err
	}
	err = t.record(ctx, job)
	fmt.Fprintf(t, "The provider's own books: %d paid, %v in fake money.\n", len(provider.Payments()), provider.Total())
	return err
}

func browserObstacle() string {
	if _, err := agent.FindBrowser(); err != nil {
		return "Install Chromium on the machine that runs hoplog serve."
	}
	return ""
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
