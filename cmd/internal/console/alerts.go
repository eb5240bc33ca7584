package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/hoplog/deploy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/report"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// recentReviews is how many reviews the Alerts section gathers. It leaves room
// in the cache for the runs that are opened meanwhile.
const recentReviews = cacheSize / 2

func reviewSample(ctx context.Context, t *taskRun) error {
	job := endpoint.Job{
		Subject: "sample endpoint events", Approvers: []string{t.Approver}, Approvals: t.Approvals, Started: t.Started,
		Scored: func(r *endpointrules.Review) {
			fmt.Fprintln(t, report.CountAlerts(r))
			for _, link := range r.Links {
				fmt.Fprintln(t, text.Line(link.String()))
			}
		},
	}
	var err error
	job.Events, err = endpoint.Parse("phishing.jsonl", deploy.Phishing, endpoint.ReadOptions{})
	if err != nil {
		return err
	}
	job.Service, err = hosted.FromEnv()
	if err != nil && !errors.Is(err, hosted.ErrNoKey) {
		return err
	}
	_, review, err := endpoint.Record(ctx, t.Recorder, job)
	if review != nil {
		for _, isolation := range review.Isolations {
			fmt.Fprintf(t, "The account %s: %s.\n", isolation.User, isolation.Status)
		}
	}
	return err
}

// An alertRow is an alert with its place in a review.
type alertRow struct {
	*endpointrules.Alert
	Evidence  *evidence
	Number    int                      // from 1
	Isolation *endpointrules.Isolation // if this alert called for one
}

// Page returns the page of its review's results that has the alert.
func (r alertRow) Page() int { return (r.Number-1)/pageSize + 1 }

// reviewOf returns the alerts as the rules raise them, whatever the bundle claims.
func reviewOf(e *evidence) (*endpointrules.Review, []alertRow, error) {
	summary, ok := e.Summary.(*report.Review)
	if !ok {
		return nil, nil, errors.New("it holds no review that this hoplog can read")
	}
	review, err := summary.Alerts()
	isolations := map[*endpointrules.Alert]*endpointrules.Isolation{}
	for _, isolation := range review.Isolations {
		isolations[isolation.Alert] = isolation
	}
	rows := make([]alertRow, len(review.Alerts))
	for i, alert := range review.Alerts {
		rows[i] = alertRow{alert, e, i + 1, isolations[alert]}
	}
	return review, rows, err
}

// A reviewRow is a recent review, with its verdict or the reason that it has none yet.
type reviewRow struct {
	Run
	Evidence *evidence
	Says     string
}

func (req *request) listAlerts() error {
	found, err := req.runs.Search(Query{Kind: "endpoint", Limit: recentReviews})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(req.r.Context(), verdictWait)
	defer cancel()
	var reviews []reviewRow
	var alerts []alertRow
	live := false
	for _, run := range found.Runs {
		row := reviewRow{Run: run}
		rows, err := req.gather(ctx, &row)
		if err != nil {
			row.Says = err.Error()
		}
		live = live || err == errPending || err == errUnderWay
		reviews, alerts = append(reviews, row), append(alerts, rows...)
	}
	counts := map[string]int{}
	for _, a := range alerts {
		counts[string(a.Severity)]++
	}
	query := req.r.URL.Query()
	severity, words := query.Get("severity"), strings.Fields(strings.ToLower(query.Get("q")))
	alerts = slices.DeleteFunc(alerts, func(a alertRow) bool {
		text := strings.ToLower(a.User + " " + a.Host + " " + strings.Join(a.Rules, " "))
		return severity != "" && severity != string(a.Severity) ||
			slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	slices.SortStableFunc(alerts, func(a, b alertRow) int { return b.Severity.Rank() - a.Severity.Rank() })
	alerts, pager := onePage(req, alerts)
	return req.page("alerts", "Alerts", map[string]any{
		"Reviews": reviews, "Total": found.Matched, "Counts": counts, "Alerts": alerts, "Pager": pager, "Live": live,
		"Words": query.Get("q"), "Severity": severity, "Severities": []endpointrules.Severity{endpointrules.High, endpointrules.Medium, endpointrules.Low},
	})
}

var errUnderWay = errors.New("under way; it may be waiting for an analyst")

func (req *request) gather(ctx context.Context, row *reviewRow) ([]alertRow, error) {
	if !record.Ended(row.State) {
		return nil, errUnderWay
	}
	e, err := req.evidenceOf(req.r.Context(), row.Run.Run.String())
	if err == nil {
		err = req.await(ctx, e)
	}
	if err != nil {
		return nil, err
	}
	review, rows, err := reviewOf(e)
	row.Evidence = e
	if err == nil {
		row.Says = report.CountAlerts(review)
	}
	return rows, err
}

func (req *request) reviewResults(e *evidence) error {
	review, rows, err := reviewOf(e)
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "The alerts cannot be recomputed", "%v", err)
	}
	rows, pager := onePage(req, rows)
	return req.tab(e, "review", map[string]any{"Review": review, "Count": report.CountAlerts(review), "Alerts": rows, "Pager": pager})
}
