package view

import (
	"fmt"
	"html/template"
)

const ring = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z"

// icons are stroked paths on a grid of 24. Each tone has one, so that colour is never the only sign.
var icons = map[string]string{
	"good":  ring + "M8 12.5l2.7 2.7L16 9.5",
	"bad":   ring + "M9 9l6 6M15 9l-6 6",
	"warn":  "M12 4l9 16H3zM12 10v4M12 17v.1",
	"info":  ring + "M12 11v5M12 8v.1",
	"plain": ring + "M8.5 12h7",

	"logo":     "M3 16C4 1 11.5 1 12.5 16c1-9 6-9.5 8-3M3 20.5h18",
	"runs":     "M9 6h11M9 12h11M9 18h11M4.5 6v.1M4.5 12v.1M4.5 18v.1",
	"flask":    "M9 3h6M10 3v6l-5.5 10a1.3 1.3 0 0 0 1.2 2h12.6a1.3 1.3 0 0 0 1.2-2L14 9V3M7.5 15h9",
	"chat":     "M4 5h16v11H10l-4 4v-4H4z",
	"shield":   "M12 3l8 3v6c0 4.5-3.3 7.7-8 9-4.7-1.3-8-4.5-8-9V6zM8.8 12l2.3 2.3 4.2-4.5",
	"log":      "M12 3l9 4.5-9 4.5-9-4.5zM3 12l9 4.5 9-4.5M3 16.5L12 21l9-4.5",
	"bell":     "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4zM10 21h4",
	"target":   ring + "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 12v.1",
	"globe":    ring + "M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18",
	"card":     "M3 6h18v12H3zM3 10h18M7 14.5h3",
	"play":     "M7 4.5l12 7.5-12 7.5z",
	"search":   "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4.5 4.5",
	"download": "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
	"upload":   "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
	"file":     "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6",
	"lock":     "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
	"key":      "M8 11a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM11 12l8-8M16 7l3 3",
	"theme":    ring + "M12 3v18M12 8l5-2.5M12 13l8-4M12 18l8.5-4.3",
	"out":      "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
	"plus":     "M12 5v14M5 12h14",
	"check":    "M5 12.5l4.5 4.5L19 7.5",
}

func icon(name string) (template.HTML, error) {
	path, ok := icons[name]
	if !ok {
		return "", fmt.Errorf("there is no icon %q", name)
	}
	return template.HTML(`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="` + path + `"/></svg>`), nil
}
