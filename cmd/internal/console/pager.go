package console

import (
	"math"
	"strconv"
)

// pageSize is the number of rows on a page of any list.
const pageSize = 50

// A pager is the foot of a list. A link is empty where it would lead nowhere.
type pager struct {
	From, To, Total             int
	First, Previous, Next, Last string
}

// skipped returns how many rows come before the page that the request names.
func (req *request) skipped() int {
	page, _ := strconv.Atoi(req.r.URL.Query().Get("page"))
	return (min(max(page, 1), math.MaxInt32/pageSize) - 1) * pageSize
}

func (req *request) pager(total int) pager {
	link := func(page int) string {
		query := req.r.URL.Query()
		query.Set("page", strconv.Itoa(page))
		return "?" + query.Encode()
	}
	skip := req.skipped()
	page, last := skip/pageSize+1, max(1, (total+pageSize-1)/pageSize)
	p := pager{From: min(skip+1, total), To: min(skip+pageSize, total), Total: total}
	if page > 1 {
		p.First, p.Previous = link(1), link(min(page-1, last))
	}
	if page < last {
		p.Next, p.Last = link(page+1), link(last)
	}
	return p
}

// onePage returns the rows of the page that the request names.
func onePage[Row any](req *request, rows []Row) ([]Row, pager) {
	skip := min(req.skipped(), len(rows))
	return rows[skip:min(skip+pageSize, len(rows))], req.pager(len(rows))
}
