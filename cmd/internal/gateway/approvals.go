package gateway

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

const (
	// approvalsPath lists what waits for an approver, on GET, and takes a signed answer, on POST.
	approvalsPath = "/approvals"

	// proofLife is how far the time in a proof may be from the gateway's.
	proofLife = 2 * time.Minute
	// maxListed bounds the bytes of the requests in one list, which always holds the oldest.
	maxListed   = 32 << 20
	maxApproval = 16 << 10
)

// A proof shows that whoever asks holds an approver's key. It lets them read, and grants nothing.
// It names the host that was dialled, so that another server cannot pass it on.
type proof struct {
	Key       string `json:"key"`
	Host      string `json:"host"`
	Time      int64  `json:"time"` // in Unix seconds
	Signature []byte `json:"signature"`
}

func (p *proof) scope() record.Scope { return record.Scope{Purpose: "approver", Origin: p.Host} }
func (p *proof) payload() []byte     { return []byte("time " + strconv.FormatInt(p.Time, 10) + "\n") }

// newProof returns a proof as a bearer token.
func newProof(signer record.Signer, host string, now time.Time) (token string, err error) {
	p := &proof{Key: signer.VKey(), Host: host, Time: now.Unix()}
	p.Signature, err = record.Sign(signer, p.scope(), p.payload())
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(p)
	return base64.RawURLEncoding.EncodeToString(data), err
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || host == "localhost"
}

// approver returns the name that the policy in force has for the key behind a request.
func (g *Gateway) approver(r *http.Request) (vkey string, err error) {
	var p proof
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(data, &p, json.RejectUnknownMembers(true)) != nil ||
		record.Verify(p.Key, p.scope(), p.payload(), p.Signature) != nil {
		return "", errors.New("only an approver's signature opens this: use hoplog approve --server URL")
	}
	listed := g.policy.inForce.Load().Approvers
	at := slices.IndexFunc(listed, func(other string) bool { return sameKey(other, p.Key) })
	switch {
	case at < 0:
		return "", errors.New("the gateway's policy does not list this key among its approvers")
	case time.Since(time.Unix(p.Time, 0)).Abs() > proofLife:
		return "", errors.New("the signature is old, or the two machines' clocks are over 2 minutes apart")
	case !strings.EqualFold(p.Host, g.url.Hostname()) && !isLoopback(p.Host):
		return "", errors.New("the gateway knows itself as " + g.config.URL + ": use that, or start it with --url")
	}
	return listed[at], nil
}

// sameKey ignores the keys' names, since an SSH key's comment need not be the policy's name for it.
func sameKey(a, b string) bool {
	first, errA := record.PublicKey(a)
	second, errB := record.PublicKey(b)
	return errA == nil && errB == nil && first.Equal(second)
}

func (g *Gateway) serveApprover(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	vkey, err := g.approver(r)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case r.Method == http.MethodGet:
		g.listWaiting(w, vkey)
	case r.Method == http.MethodPost:
		g.takeAnswer(w, r)
	default:
		http.Error(w, "use GET or POST", http.StatusMethodNotAllowed)
	}
}

// listWaiting shows an approver only the actions that their key may answer.
func (g *Gateway) listWaiting(w http.ResponseWriter, vkey string) {
	g.listing.Lock()
	all, err := g.queue.Waiting()
	var listed []*agentrules.PendingRequest
	size := 0
	for _, pending := range all {
		mayAnswer := slices.ContainsFunc(pending.Approvers(), func(other string) bool {
			return sameKey(other, vkey)
		})
		if mayAnswer && size < maxListed {
			listed = append(listed, pending)
			size += len(pending.Text) + len(pending.HeadOpening.Data) + len(pending.BodyOpening.Data)
		}
	}
	g.listing.Unlock()
	if err != nil {
		g.config.Logger.Warn("the approval queue cannot be read in full", "error", err)
	}
	w.Header().Set("Content-Type", "application/json")
	json.MarshalWrite(w, listed) // the approver may have left
}

// takeAnswer hands an answer to its gate, which checks the signature.
func (g *Gateway) takeAnswer(w http.ResponseWriter, r *http.Request) {
	var approval agentrules.Approval
	body := http.MaxBytesReader(w, r.Body, maxApproval)
	if json.UnmarshalRead(body, &approval, json.RejectUnknownMembers(true)) != nil {
		http.Error(w, "the body is not a signed answer of at most 16 KiB", http.StatusBadRequest)
		return
	}
	if err := g.queue.Answer(r.Context(), approval); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
