package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/deploy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier/rules"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	"example.com/hoplog/verifier/rules/replay"
)

// The Alerts section gathers the alerts of so many of the latest reviews, and lists so many of those.
const gatheredReviews, listedReviews = 1000, 20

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
	Number    int                      // from 1
	Isolation *endpointrules.Isolation // if this alert called for one
	Link      string
}

func alertRows(review *endpointrules.Review) []alertRow {
	isolations := map[*endpointrules.Alert]*endpointrules.Isolation{}
	for _, isolation := range review.Isolations {
		isolations[isolation.Alert] = isolation
	}
	rows := make([]alertRow, len(review.Alerts))
	for i, alert := range review.Alerts {
		rows[i] = alertRow{Alert: alert, Number: i + 1, Isolation: isolations[alert]}
	}
	return rows
}

// A reviewRow is a review of this home, with the alerts that its rules raise from its journal.
type reviewRow struct {
	Run
	Says   string
	alerts []alertRow
}

// A reviewCache keeps each review's row until its journal grows.
type reviewCache struct {
	mu   sync.Mutex
	rows map[record.RunID]reviewRow
}

// reviews returns the row of each run, and forgets all others.
func (c *Console) reviews(runs []Run) []reviewRow {
	c.reviewCache.mu.Lock()
	defer c.reviewCache.mu.Unlock()
	var rows []reviewRow
	kept := map[record.RunID]reviewRow{}
	for _, run := range runs {
		row, known := c.reviewCache.rows[run.Run]
		if !known || row.Hops != run.Hops {
			row = c.readReview(run)
		}
		kept[run.Run] = row
		rows = append(rows, row)
	}
	c.reviewCache.rows = kept
	return rows
}

// readReview reads the journal, since a review that waits for its analyst has no bundle yet.
func (c *Console) readReview(run Run) reviewRow {
	var replayed *rules.Run
	err := journal.Read(c.Recorder.Home.RunDir(run.Run), func(hop *record.Hop) (err error) {
		if replayed != nil {
			replayed.Step(hop)
		} else if hop.Body.Kind == record.KindFreeze {
			replayed, err = rules.Start(new(replay.Ledger), hop, rules.Observers{})
		}
		return err
	})
	if err == nil && (replayed == nil || replayed.Summary.Endpoint == nil) {
		err = errors.New("it holds no review that this hoplog can read")
	}
	if err == nil {
		err = replayed.Summary.Endpoint.Lost
	}
	if err != nil {
		return reviewRow{Run: run, Says: err.Error()}
	}
	review := &replayed.Summary.Endpoint.Review
	row := reviewRow{Run: run, Says: report.CountAlerts(review), alerts: alertRows(review)}
	if !record.Ended(run.State) {
		row.Says += " It is under way, and may be waiting for an analyst."
	}
	for i := range row.alerts {
		row.alerts[i].Link = fmt.Sprintf("/audit/%s/results?page=%d#alert-%d", run.Run, i/pageSize+1, i+1)
		if !record.Ended(run.State) {
			row.alerts[i].Link = "/tasks?run=" + run.Run.String() + "#cards"
		}
	}
	return row
}

func (req *request) listAlerts() error {
	found, err := req.runs.Search(Query{Kind: "endpoint", Limit: gatheredReviews})
	if err != nil {
		return err
	}
	query := req.r.URL.Query()
	severity, words := query.Get("severity"), strings.Fields(strings.ToLower(query.Get("q")))
	reviews := req.reviews(found.Runs)
	var alerts []alertRow
	counts := map[string]int{}
	for _, review := range reviews {
		for _, a := range review.alerts {
			counts[string(a.Severity)]++
			searched := strings.ToLower(a.User + " " + a.Host + " " + strings.Join(a.Rules, " "))
			absent := func(word string) bool { return !strings.Contains(searched, word) }
			if (severity == "" || severity == string(a.Severity)) && !slices.ContainsFunc(words, absent) {
				alerts = append(alerts, a)
			}
		}
	}
	slices.SortStableFunc(alerts, func(a, b alertRow) int { return b.Severity.Rank() - a.Severity.Rank() })
	alerts, pager := onePage(req, alerts)
	return req.page("alerts", "Alerts", map[string]any{
		"Reviews": reviews[:min(len(reviews), listedReviews)], "Gathered": len(reviews), "Total": found.Matched,
		"Counts": counts, "Alerts": alerts, "Pager": pager, "Words": query.Get("q"), "Severity": severity,
		"Severities": []endpointrules.Severity{endpointrules.High, endpointrules.Medium, endpointrules.Low},
		"Live":       slices.ContainsFunc(reviews, func(r reviewRow) bool { return !record.Ended(r.State) }),
	})
}

// reviewResults shows the alerts as the rules raise them, whatever the bundle claims.
func (req *request) reviewResults(e *evidence) error {
	summary, ok := e.Summary.(*report.Review)
	if !ok {
		return errNoPage
	}
	review, err := summary.Alerts()
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "The alerts cannot be recomputed", "%v", err)
	}
	rows, pager := onePage(req, alertRows(review))
	return req.tab(e, "review", map[string]any{
		"Review": review, "Count": report.CountAlerts(review), "Alerts": rows, "Pager": pager,
	})
}
