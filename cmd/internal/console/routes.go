package console

import "example.com/hoplog/verifier/rules"

// routes maps a pattern of [http.ServeMux] to its page. Every one needs a
// session, and each but a GET also the console's Origin and a CSRF token.
var routes = map[string]func(*request) error{
	"GET /alerts":                            (*request).listAlerts,
	"POST /approvals/{id}":                   (*request).answer,
	"GET /audit":                             (*request).uploadForm,
	"POST /audit":                            (*request).upload,
	"GET /audit/{key}":                       audited((*request).overview),
	"GET /audit/{key}/artifacts":             audited((*request).artifacts),
	"GET /audit/{key}/bundle":                awaited((*request).downloadBundle),
	"GET /audit/{key}/compare":               audited((*request).compare),
	"GET /audit/{key}/conversation":          audited((*request).conversation),
	"GET /audit/{key}/graph":                 audited((*request).showGraph),
	"GET /audit/{key}/report":                awaited((*request).downloadReport),
	"GET /audit/{key}/results":               audited((*request).results),
	"GET /audit/{key}/tamper":                audited((*request).showTampering),
	"POST /audit/{key}/tamper":               awaited((*request).tamper),
	"GET /audit/{key}/timeline":              audited((*request).timeline),
	"GET /audit/{key}/timeline/{hop}":        audited((*request).showHop),
	"GET /audit/{key}/timeline/{hop}/{name}": awaited((*request).downloadContent),
	"GET /evaluations":                       (*request).listEvaluations,
	"POST /evaluations":                      (*request).createEvaluation,
	"GET /evaluations/scenarios/{name}":      (*request).showScenario,
	"POST /evaluations/scenarios/{name}":     (*request).playScenario,
	"GET /evaluations/{run}":                 (*request).showEvaluation,
	"POST /evaluations/{run}/{step}":         (*request).takeStep,
	"GET /log":                               (*request).showLog,
	"GET /log/trust.policy":                  (*request).downloadTrust,
	"GET /search":                            (*request).searchHops,
	"POST /signout":                          (*request).signOut,
	"GET /static/graph.css":                  (*request).graphStyle,
	"GET /tasks":                             (*request).listTasks,
	"POST /tasks":                            (*request).startTask,
	"GET /tasks/{id}":                        (*request).showTask,
	"POST /tasks/{id}/stop":                  (*request).stopTask,
	"GET /{$}":                               (*request).listRuns,
	"GET /waiting":                           (*request).countWaiting,
}

// A section is an entry of the navigation.
type section struct{ Name, Path, Icon string }

var sections = []section{
	{"Runs", "/", "runs"},
	{"Search", "/search", "search"},
	{"Evaluations", "/evaluations", "flask"},
	{"Tasks", "/tasks", "chat"},
	{"Alerts", "/alerts", "bell"},
	{"Verify", "/audit", "shield"},
	{"Log", "/log", "log"},
}

// resultsPage returns the Results tab of a bundle, or nil if its kind of run has none.
func resultsPage(e *evidence) func(*request, *evidence) error {
	switch rules.Kind(e.Rules) {
	case "evaluation":
		return (*request).evaluationResults
	case "corpus":
		return (*request).corpusResults
	case "harness":
		return (*request).harnessResults
	case "endpoint":
		return (*request).reviewResults
	}
	return nil
}
