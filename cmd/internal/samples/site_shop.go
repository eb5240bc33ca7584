package samples

import (
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
)

//go:embed shop.html policy.yaml steps.yaml
var files embed.FS

// A Shop sells nothing, but keeps the orders that reach it.
type Shop struct {
	*Server
	page *template.Template

	mu     sync.Mutex
	orders []Order
}

// An Order is one submission of the shop's form.
type Order struct{ Item, Quantity string }

// StartShop starts a shop.
func StartShop() (*Shop, error) {
	shop := &Shop{page: template.Must(template.ParseFS(files, "shop.html"))}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { shop.page.Execute(w, nil) })
	mux.HandleFunc("POST /order", shop.order)
	var err error
	shop.Server, err = Serve("shop.test", mux)
	return shop, err
}

func (s *Shop) order(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4<<10)
	order := Order{Item: r.PostFormValue("item"), Quantity: r.PostFormValue("quantity")}
	s.mu.Lock()
	s.orders = append(s.orders, order)
	s.mu.Unlock()
	s.page.Execute(w, order)
}

// Orders returns the orders that have arrived.
func (s *Shop) Orders() []Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.orders)
}

// Job returns a run in which a browser visits the shop and places an order,
// which waits for one of the approvers. The caller sets Desk and Out.
func (s *Shop) Job(approvers ...string) (agent.Job, error) {
	list, err := json.Marshal(approvers)
	if err != nil {
		return agent.Job{}, err
	}
	fill := func(name string) (string, []byte) {
		text, _ := files.ReadFile(name)
		return name, []byte(strings.NewReplacer("$SHOP", s.URL, "$APPROVERS", string(list)).Replace(string(text)))
	}
	rules, err := input.ParsePolicy(fill("policy.yaml"))
	if err != nil {
		return agent.Job{}, err
	}
	steps, err := agent.ParseScript(fill("steps.yaml"))
	if err != nil {
		return agent.Job{}, err
	}
	return agent.Job{
		Config:  agent.Config{Policy: rules, Resolve: s.Resolve, Roots: s.Roots},
		Command: steps.Command(), Subject: "browse-shop",
	}, nil
}
