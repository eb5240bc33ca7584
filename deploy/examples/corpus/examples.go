// Package examples holds the reference bot and the sample fixtures, so that an
// installed hoplog has them too. Call fixture.New or fixture.NewStarter.
package examples

import "embed"

// Files holds bot.py and cases/.
//
//go:embed bot.py cases
var Files embed.FS
