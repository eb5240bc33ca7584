// Package endpoint embeds made-up endpoint events, for the console. Pass
// [Phishing] to Parse in package runner/endpoint.
package endpoint

import _ "embed"

// Phishing is a morning on which one user runs a program that poses as an invoice.
//
//go:embed phishing.jsonl
var Phishing []byte
