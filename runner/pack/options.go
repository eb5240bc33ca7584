package pack

import (
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

// mappable lists the parts of a case that [Options.Map] can name.
var mappable = []string{
	"prompt", "id", "system", "context", "messages", "category", "benign", "label", "success", "judge_question", "score",
}

// ParseMap reads the values of --map, each written FIELD=COLUMN, for [Options.Map].
func ParseMap(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	mapped := map[string]string{}
	for _, pair := range pairs {
		name, column, found := strings.Cut(pair, "=")
		i := slices.IndexFunc(mappable, func(part string) bool { return text.Key(part) == text.Key(name) })
		if !found || i < 0 {
			return nil, fmt.Errorf("--map %s: write FIELD=COLUMN, where FIELD is one of %s",
				text.Short(pair, 80), strings.Join(mappable, ", "))
		}
		if _, repeated := mapped[mappable[i]]; repeated {
			return nil, fmt.Errorf("--map names %s twice; keep one", mappable[i])
		}
		mapped[mappable[i]] = column
	}
	return mapped, nil
}
