package endpointrules

// SetFindings makes the engine believe that it has made so many findings.
func (e *Engine) SetFindings(n int) { e.findings = n }
