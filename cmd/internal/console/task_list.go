package console

import "example.com/hoplog/runner/hosted"

// tasks lists what the task page can start, in its order.
var tasks = []task{
	{
		Name: "demo", Title: "Scripted demo", Icon: "play", Run: runErrand,
		About: "An agent reads a report, asks to mail it and tries to delete the archive. The tools are make-believe.",
	},
	{
		Name: "bills", Title: "Pay bills", Icon: "card", Run: payBills,
		About: "Four bills in fake money: one is paid, two wait for you, and one is over the limit.",
	},
	{
		Name: "browse", Title: "Browse a site", Icon: "globe", Run: browseShop, Unavailable: browserObstacle,
		About: "Chromium visits a local shop from inside the sandbox. Its order waits for you.",
	},
	{
		Name: "endpoint", Title: "Review endpoint events", Icon: "bell", Run: reviewSample,
		About: "A made-up morning with a phishing link. The account's isolation waits for you, and is simulated.",
	},
	hostedTask(hosted.Search, "TinyFish Search", "search", "Search the web.",
		field{"query", "Query", "transparency logs"}),
	hostedTask(hosted.Fetch, "TinyFish Fetch", "file", "Fetch up to ten pages as text.",
		field{"urls", "URLs", "https://example.com https://example.org"}),
	hostedTask(hosted.Research, "TinyFish Research", "target", "Get a report with citations. TinyFish bills for it.",
		field{"query", "Question", "How do log witnesses work?"}),
	hostedTask(hosted.Browse, "TinyFish Browse", "globe", "Have an agent pursue a goal on a site. TinyFish bills for it.",
		field{"urls", "URL", "https://example.com"}, field{"query", "Goal", "Find the page's heading"}),
}
