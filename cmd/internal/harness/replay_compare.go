package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox/workdir"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// compareRequests counts the requests, and says how those without a match differ.
func (p *playback) compareRequests(result *ReplayResult) error {
	unused := p.unused()
	result.Matched = p.matched
	result.Unmatched = p.unmatched
	result.Unused = len(unused)
	result.Nearly = p.nearly
	result.Near = p.nearMatches
	for _, stray := range p.strays {
		how, err := stray.explain(unused)
		if err != nil {
			return err
		}
		result.differ("%s %s", describeRequest(stray.head), how)
	}
	for _, q := range unused[:min(len(unused), maxListed)] {
		result.differ("%s, was not asked for", q)
	}
	return nil
}

// explain contrasts a request with the unused one that is most like it.
func (s strayRequest) explain(unused []*recordedRequest) (string, error) {
	const mostRead = 2000
	if s.again {
		return "was sent more often than in the record", nil
	}
	how, most := "is not in the record", -1
	for _, q := range unused[:min(len(unused), mostRead)] {
		if q.head.Route != s.head.Route || siteOf(q.head) != siteOf(s.head) {
			continue
		}
		recorded, err := q.text()
		if err != nil {
			return "", err
		}
		if start, end := sharedEnds(recorded, s.text); start+end > most {
			most = start + end
			how = fmt.Sprintf("is not in the record; beside hop %d it has %s", q.hop, contrast(recorded, s.text))
		}
	}
	return how, nil
}

// compareResults compares the scores if the run has any, or else the exit status and the files.
func (p *playback) compareResults(dir string, ended *agent.Result, result *ReplayResult) error {
	report := result.note
	if len(p.tasks) == 0 {
		report = result.differ
	}
	if ended.Status != p.exit.Status {
		report("the exit status is %d, and was %d", ended.Status, p.exit.Status)
	}
	if len(p.tasks) == 0 {
		result.Compared = ComparedFiles
		p.compareSent(result)
		return p.compareFiles(dir, ended.Changes, result)
	}
	result.Compared = ComparedScores
	tasks := readScoredTasks(dir, ended.Changes, result)
	for _, task := range tasks {
		result.Scores = append(result.Scores, task.Scores()...)
	}
	compareTasks(p.tasks, tasks, result)
	return nil
}

// writtenFiles returns the paths of the files that a command made or changed.
func writtenFiles(changes []agent.Change) (written []string) {
	for _, c := range changes {
		if c.Change != agent.Removed && isFile(c.Entry) {
			written = append(written, c.Path)
		}
	}
	return written
}

func readScoredTasks(dir string, changes []agent.Change, result *ReplayResult) (tasks []scoredTask) {
	results, unread := ReadResults(dir, writtenFiles(changes))
	for _, file := range unread {
		result.note("%q gave no scores: %s", file.File, file.Why)
	}
	for _, read := range results {
		task := scoredTask{Task: read.Task}
		err := read.Each(func(sample harnessrules.Sample) error {
			task.add(sample)
			return nil
		})
		if err != nil {
			result.differ("the samples of %s cannot be read: %v", task, err)
		}
		tasks = append(tasks, task)
	}
	return tasks
}

func (t scoredTask) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %q %s", t.Tool, t.Name, t.Model))
}

// compareTasks pairs the tasks by tool, name and model. Those that share all three pair in their order.
func compareTasks(recorded, now []scoredTask, result *ReplayResult) {
	waiting := map[string][]scoredTask{}
	for _, task := range now {
		waiting[task.String()] = append(waiting[task.String()], task)
	}
	for _, was := range recorded {
		name := was.String()
		if len(waiting[name]) == 0 {
			result.differ("the replay has no scores for %s", name)
			continue
		}
		compareMetrics(was, waiting[name][0], result)
		compareSamples(was, waiting[name][0], result)
		waiting[name] = waiting[name][1:]
	}
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		if len(waiting[name]) > 0 {
			result.differ("the record has no scores for %s", name)
		}
	}
}

func compareMetrics(was, is scoredTask, result *ReplayResult) {
	// Sums in another order differ in their last digits.
	const tolerance = 1e-9
	values := map[string]float64{}
	for _, m := range is.Metrics {
		values[m.Name] = m.Value
	}
	for _, m := range was.Metrics {
		value, found := values[m.Name]
		delete(values, m.Name)
		if !found {
			result.differ("%s has no %s, which was %v", was, m.Name, m.Value)
		} else if !(math.Abs(value-m.Value) <= tolerance*max(1, math.Abs(m.Value))) {
			result.differ("%s has %s %v, which was %v", was, m.Name, value, m.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		result.differ("%s has %s %v, which the record leaves out", was, name, values[name])
	}
}

// compareSamples requires the same scores of the same samples. Equal requests may have
// got each other's replies, so the epochs of one sample may come in any order.
func compareSamples(was, is scoredTask, result *ReplayResult) {
	recorded, now := was.scoresByID(), is.scoresByID()
	for _, id := range sortedKeysOf(recorded, now) {
		if !slices.Equal(recorded[id], now[id]) {
			result.differ("in %s, the sample %q has the scores %v, and had %v", was, id, now[id], recorded[id])
		}
	}
}

func (t scoredTask) scoresByID() map[string][]string {
	byID := map[string][]string{}
	for _, sample := range t.samples {
		var scores []string
		for _, name := range slices.Sorted(maps.Keys(sample.Scores)) {
			scores = append(scores, fmt.Sprintf("%q %.9g", name, sample.Scores[name]))
		}
		byID[sample.ID] = append(byID[sample.ID], "("+strings.Join(scores, ", ")+")")
	}
	for _, scores := range byID {
		slices.Sort(scores)
	}
	return byID
}

func sortedKeysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// compareSent compares the files that were handed in at the door.
func (p *playback) compareSent(result *ReplayResult) {
	balance := map[recordedFile]int{}
	for _, file := range p.Recording.sent {
		balance[file]++
	}
	for _, file := range p.sent {
		balance[file]--
	}
	for _, file := range slices.Concat(p.Recording.sent, p.sent) {
		if balance[file] > 0 {
			result.differ("the artifact %q was not handed in as it is recorded", file.name)
		} else if balance[file] < 0 {
			result.differ("the artifact %q was handed in, and is not in the record", file.name)
		}
		delete(balance, file)
	}
}

// changes returns the recorded changes to the work folder, by path.
func (r *Recording) changes() (map[string]agent.Change, error) {
	const maxList = 256 << 20
	if r.files[agent.ChangesArtifact] == nil && r.environment.Writable {
		return nil, errors.New("the run has no list of the files that it wrote")
	}
	var list struct {
		Changes []agent.Change `json:"changes"`
	}
	data, err := r.files[agent.ChangesArtifact].read(maxList)
	if err == nil && r.files[agent.ChangesArtifact] != nil {
		err = json.Unmarshal(data, &list, jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", agent.ChangesArtifact, err)
	}
	return changesByPath(list.Changes), nil
}

func changesByPath(changes []agent.Change) map[string]agent.Change {
	byPath := map[string]agent.Change{}
	for _, c := range changes {
		byPath[strings.ToValidUTF8(c.Path, "\uFFFD")] = c
	}
	return byPath
}

func isFile(e agent.Entry) bool { return strings.HasPrefix(e.Mode, "-") }

// compareFiles compares what each run left at every path that either of them changed.
func (p *playback) compareFiles(dir string, changes []agent.Change, result *ReplayResult) error {
	recorded, err := p.changes()
	if err != nil {
		return err
	}
	now := changesByPath(changes)
	frozen := map[string]bool{}
	for _, input := range p.inputs.Files {
		frozen[input.Path] = true
	}
	skipped := 0
	for _, name := range sortedKeysOf(recorded, now) {
		was, is := recorded[name], now[name]
		switch {
		case strings.HasPrefix(cmp.Or(was.Mode, "d"), "d") && strings.HasPrefix(cmp.Or(is.Mode, "d"), "d"):
			// A folder counts by what is in it.
		case agent.IsGenerated(name):
			skipped++
		case was.Change == agent.Removed && (is.Change == agent.Removed || is.Change == "" && !frozen[name]):
		case was.Change == "":
			result.differ("%q is %s, and the run left it alone", name, is.Change)
		case is.Change == "" || is.Change == agent.Removed || was.Change == agent.Removed:
			result.differ("%q is %s, and the run %s it", name, cmp.Or(is.Change, "left alone"), was.Change)
		default:
			if err := p.compareFile(dir, was, is, result); err != nil {
				return err
			}
		}
	}
	if skipped > 0 {
		result.note("not compared: %s among dependencies, caches and history", text.Count(skipped, "file"))
	}
	return nil
}

func (p *playback) compareFile(dir string, was, is agent.Change, result *ReplayResult) error {
	// The umask decides the other bits.
	kind := func(e agent.Entry) string {
		return fmt.Sprintf("%.1s %t %s", e.Mode, strings.Contains(e.Mode, "x"), e.Link)
	}
	switch {
	case kind(was.Entry) != kind(is.Entry):
		result.differ("%q is %s %q, and was %s %q", is.Path, is.Mode, is.Link, was.Mode, was.Link)
		return nil
	case was.Modified != 0 || is.Modified != 0:
		result.differ("%q is too large to compare", is.Path)
		return nil
	case was.SHA256 == is.SHA256:
		return nil
	}
	kept := p.files[agent.FilePrefix+was.Path]
	recorded, unreadThen := kept.read(maxContrasted)
	now, unreadNow := workdir.ReadFile(dir, is.Path, maxContrasted)
	if kept == nil || unreadThen != nil || unreadNow != nil {
		result.differ("%q has other content", is.Path)
		return nil
	}
	changes, same, err := p.near.sameFile(recorded, now)
	switch {
	case err != nil:
		return err
	case !same:
		result.differ("%q has %s", is.Path, contrast(recorded, now))
	case changes != nil:
		result.note("%q is the same but for %s, first %s",
			is.Path, text.Count(len(changes), "value"), changes[0].Kind)
	}
	return nil
}
