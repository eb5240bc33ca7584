package console

// keptSamples bounds the samples of a harness's run that the console holds.
const keptSamples = 50_000

func (req *request) harnessResults(e *evidence) error {
	if e.Harness == nil {
		return errNoPage
	}
	samples, pager := onePage(req, e.Samples)
	return req.tab(e, "scores", map[string]any{"Report": e.Report, "Samples": samples, "Pager": pager})
}
