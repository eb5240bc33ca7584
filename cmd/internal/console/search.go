package console

import (
	"net/http"
	"strings"

	"example.com/hoplog/cmd/internal/search"
)

// maxHits is how many of a search's hits can be paged through.
const maxHits = 10 * pageSize

func (req *request) searchHops() error {
	typed := req.r.URL.Query().Get("q")
	data := map[string]any{"Typed": typed}
	if strings.TrimSpace(typed) == "" {
		return req.page("search", "Search", data)
	}
	query, err := search.Parse(typed)
	if err != nil {
		data["Refusal"] = err.Error()
		return req.render(http.StatusBadRequest, "search", "Search", data)
	}
	result, err := search.Find(req.r.Context(), req.Recorder.Home, query, search.Options{Limit: maxHits})
	if err != nil {
		return err
	}
	data["Result"] = &result
	data["Hits"], data["Pager"] = onePage(req, result.Hits)
	return req.page("search", "Search", data)
}
