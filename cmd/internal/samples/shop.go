package samples

import (
	"html/template"
	"net/http"
	"slices"
	"sync"

	"example.com/hoplog/runner/agent"
)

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
// which waits for one of the approvers. The caller sets Approvals and Out.
func (s *Shop) Job(approvers ...string) (agent.Job, error) {
	job, err := scriptedJob("shop", s.URL, approvers)
	job.Subject = "browse-shop"
	job.Resolve = s.Resolve
	job.Roots = s.Roots
	return job, err
}
