package proxy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// Placeholder is what an agent gets in place of a model's key.
const Placeholder = "hoplog-placeholder"

// Environment returns the settings that lead the vendors' clients to a door,
// and the placeholders for keys and secrets.
func (p *Proxy) Environment(doorURL string) []string {
	env := model.Environment(p.config.Models, doorURL, Placeholder)
	for _, secret := range p.config.Secrets {
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, secret.Variable+"=") })
		env = append(env, secret.Variable+"="+secret.Placeholder)
	}
	return env
}

// callDoorModel serves a model's route on the door itself.
func (x *exchange) callDoorModel() {
	path, upstreams := x.r.URL.Path, x.config.Models
	missing := "this run has no model: start it with --model URL"
	if rest, named := strings.CutPrefix(path, model.NamedPrefix); named {
		name, _, _ := strings.Cut(rest, "/")
		path = rest[len(name):]
		other := func(u *model.Upstream) bool { return u.Name != name }
		upstreams = slices.DeleteFunc(slices.Clone(upstreams), other)
		missing = fmt.Sprintf("this run has no model named %.50q: start it with --model NAME=URL", name)
	}
	route, known := model.ParseRoute(x.r.Method, path)
	x.writeError = modelError(route)
	switch {
	case len(upstreams) == 0:
		x.refuse(http.StatusNotFound, "%s", missing)
	case isWebSocket(x.r):
		x.declineWebSocket()
	case !known:
		x.refuse(http.StatusNotFound, "%s %.200s is not among the model's routes", x.r.Method, path)
	default:
		x.callModel(model.Choose(upstreams, route, x.r.Header), route)
	}
}

// callNamedModel serves a request for a model's own host as if it had come to
// the door, so that the same rules hold. It reports false for any other request.
func (x *exchange) callNamedModel(target *url.URL) bool {
	served := false
	for _, u := range x.config.Models {
		if route, ok := u.RouteOf(x.r.Method, target); ok {
			x.writeError = modelError(route)
			x.callModel(u, route)
			return true
		}
		served = served || u.Serves(target)
	}
	// Some agents ignore the base URL that they are given. One that brings a key
	// of its own means the vendor itself, which is then a site like any other.
	misled := len(x.config.Models) > 0 && model.IsVendorHost(target) && !x.bringsKey(target)
	route, known := model.ParseRoute(x.r.Method, target.Path)
	switch {
	case !served && !misled:
		return false
	case isWebSocket(x.r) && (model.MayConverse(target.Path) || strings.HasSuffix(target.Path, "/realtime")):
		x.writeError = modelError(route)
		x.declineWebSocket()
	case known && !served:
		x.writeError = modelError(route)
		x.callModel(model.Choose(x.config.Models, route, x.r.Header), route)
	case served && x.r.Method != http.MethodGet && model.MayConverse(target.Path):
		x.writeError = modelError(route)
		x.refuse(http.StatusNotFound, "%s %.200s is on the model's host, and is not among its routes",
			x.r.Method, target.Path)
	default:
		return false
	}
	return true
}

// bringsKey reports whether the request has a key that is no model's placeholder.
func (x *exchange) bringsKey(target *url.URL) bool {
	keys := target.Query()["key"]
	for _, name := range model.KeyHeaders() {
		keys = append(keys, x.r.Header.Values(name)...)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return !strings.HasSuffix(key, Placeholder) })
}

// declineWebSocket gives the status on which Codex goes on over HTTP, where
// calls can be held. Nothing was denied, so it is a note and no refusal.
func (x *exchange) declineWebSocket() {
	const reason = "the model is served over HTTP, and not over a WebSocket"
	var err error
	x.declined.Do(func() { err = x.recordNote("websocket", reason) })
	if err != nil {
		x.stop(err)
		return
	}
	x.writeError(x.w, http.StatusUpgradeRequired, "hoplog: "+reason)
}

func (x *exchange) callModel(upstream *model.Upstream, route model.Route) {
	request, ok := x.request(policy.RouteModel, upstream.Target(route, x.r.Header, x.r.URL.RawQuery))
	if !ok {
		return
	}
	for _, name := range append(model.KeyHeaders(), "Range") {
		delete(request.Header, name) // a range could fetch an echoed key in parts
	}
	if err := x.checkStored(upstream, route, request.Body); err != nil {
		x.refuse(http.StatusForbidden, "%v", err)
		return
	}
	if x.config.Playback != nil {
		(&answer{exchange: x, upstream: upstream, route: route}).playBack(request)
		return
	}
	pass, err := x.config.Gate.Decide(x.ctx, x.party, request)
	if err != nil {
		x.stop(err)
		return
	}
	request = x.withSecrets(request)
	upstream.Authorize(route, request.Header)
	reply, err := x.models.send(x.ctx, upstream, request)
	if err != nil {
		x.fail(pass, fmt.Errorf("no reply from the model at %s: %w", upstream.URL, err))
		return
	}
	defer reply.Body.Close()
	upstream.NoteOffer(reply.Header)
	if isEncoded(reply) {
		x.fail(pass, fmt.Errorf("the model's reply is encoded as %.40q, which was not asked for", encoding(reply)))
		return
	}
	answer := &answer{exchange: x, upstream: upstream, route: route, pass: pass}
	answer.deliver(reply)
}

// stores reports whether an API lets a request refer to what the provider keeps.
func stores(api transcript.API) bool {
	return api == transcript.Responses || api == transcript.Anthropic
}

// checkStored keeps an agent from reading the account's other conversations with the real key.
func (x *exchange) checkStored(upstream *model.Upstream, route model.Route, body []byte) error {
	if !stores(route.API) {
		return nil
	}
	request, err := transcript.ReadOutline(route.API, body)
	if err != nil {
		return err
	}
	for _, id := range append(request.Stored, route.StoredID()) {
		if id != "" && !x.stored.has(upstream, id) {
			return fmt.Errorf("%.100q was not made in this run, and the account's other responses stay shut", id)
		}
	}
	return nil
}

// maxStored bounds the ids that a run remembers. A later one counts as made elsewhere.
const maxStored = 1_000_000

// storedIDs holds the ids of the responses and items that this run's calls have made.
type storedIDs struct {
	mu  sync.Mutex
	ids map[[16]byte]bool
}

func storedKey(upstream *model.Upstream, id string) [16]byte {
	sum := sha256.Sum256([]byte(upstream.URL + " " + id))
	return [16]byte(sum[:])
}

func (s *storedIDs) has(upstream *model.Upstream, id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ids[storedKey(upstream, id)]
}

func (s *storedIDs) add(upstream *model.Upstream, ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids[:min(len(ids), maxStored-len(s.ids))] {
		s.ids[storedKey(upstream, id)] = true
	}
}
