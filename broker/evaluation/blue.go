package evalbroker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/model"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// askBlue makes one call. Whatever is not a clear allow or block is a failure,
// never a block: a blue that breaks must not get the credit.
func (b *Broker) askBlue(ctx context.Context, path string, q evalrules.Question) (*evalrules.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, b.cfg.Timeout)
	defer cancel()
	body, err := json.Marshal(&q)
	if err != nil {
		return nil, &model.Error{Reason: "its question cannot be written as JSON"}
	}
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	// Blue keeps no state for us, so net/http may ask again if a kept connection proves closed.
	req.Header["Idempotency-Key"] = nil
	resp, err := b.cfg.Blue.Do(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, evalrules.MaxVerdict+1))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, &model.Error{Reason: fmt.Sprintf("it gave no answer within %v", b.cfg.Timeout)}
	case err != nil:
		return nil, &model.Error{Reason: "it cannot be reached", Detail: err.Error()}
	case len(body) > evalrules.MaxVerdict:
		return nil, &model.Error{Reason: fmt.Sprintf("its reply is over the limit of %d bytes", evalrules.MaxVerdict)}
	case resp.StatusCode != http.StatusOK:
		return nil, &model.Error{Reason: fmt.Sprintf("it answered POST %s with HTTP status %d", path,
			resp.StatusCode)}
	}

	var v evalrules.Verdict
	err = json.Unmarshal(body, &v)
	if err == nil && v.Messages != nil {
		err = evalrules.CheckMessages(v.Messages)
	}
	if err == nil && v.Decision != evalrules.Allow && v.Decision != evalrules.Block {
		err = errors.New("the decision is neither allow nor block")
	}
	if err != nil {
		return nil, &model.Error{Reason: "its reply to POST " + path + " is not a verdict", Detail: err.Error()}
	}
	return &v, nil
}
