// Package deploy embeds the files under examples/, so that an installed hoplog
// has them too. README.md describes the units, the image and the Compose file.
package deploy

import (
	"embed"
	"io/fs"
)

// The samples that the demo, the console and the starter commands use.
var (
	//go:embed examples/evaluation/pack.yaml
	Pack []byte
	//go:embed examples/evaluation/defence.yaml
	Defence []byte
	//go:embed examples/payments/policy.yaml
	PaymentsPolicy []byte

	// Phishing is a morning on which one user runs a program that poses as an invoice.
	//
	//go:embed examples/endpoint/phishing.jsonl
	Phishing []byte

	//go:embed examples/evaluation/blue.py
	Blue []byte

	//go:embed examples/corpus
	corpus embed.FS
)

// Corpus returns the reference bot, bot.py, and the sample fixtures under cases/.
func Corpus() fs.FS {
	folder, err := fs.Sub(corpus, "examples/corpus")
	if err != nil {
		panic(err) // Sub fails only for a malformed path.
	}
	return folder
}
