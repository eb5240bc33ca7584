package vectors

// mutatedRules must each have an honest vector to make mutants of.
var mutatedRules = []string{
	"evaluation/1", "agent/1", "corpus/1", "endpoint/1", "study/1", "events/1", "control/1",
	"agent/2", "corpus/2", "endpoint/2", "events/3", "evaluation/2", "harness/2",
}

// unshowable lists the changes that no evidence can show. After each, every
// rule still holds, so the bundle is that of a run that could have happened.
var unshowable = []excuse{
	{"what a party or a server said, where every outcome and decision stays as recorded", []string{
		`^events/. \w+ event/(event|text)`,
		`^evaluation/. \w+ (answer/answer|denial/attack|(input|output)/rule)`,
		`^evaluation/2 \w+ (answer|judge)/response/`,
		`^evaluation/. change judge/verdict$`,
		// Only an adaptive red's attacks get this far, since the others have their commitments.
		`^evaluation/. \w+ attack/attack/(judge_question|success|messages/n(/content)?)$`,
		` (change|null|drop|repeat) (request/body|observed/body|result/reply)/`,
		` (change|null) (request/body|observed/body|result/reply)$`,
		` (change|drop|repeat) (request|observed)/request/(url|method|address|header(/.*)?)$`,
		` (change|drop) result/response/status$`,
		`^corpus/. change end/(stdout|stderr|exit/status)$`,
		` change artifact/artifact/name$`,
		`^endpoint/. (change|drop|repeat) event/event/`,
		`^study/. change observation/observation/`,
		`^control/. (change|drop) denial/request/(operation|run)$`,
	}},
	{"a frozen choice under which the same decisions follow", []string{
		` (change|repeat) freeze/(policy|upstreams|defence|set|design)`,
		` drop freeze/(policy/(rules|hidden)/.+|upstreams/n|defence/.+)$`,
		` change freeze/(plan/(left_out|decoy|key)|terms/(sampling|judge)/\w+)$`,
		` (change|drop|repeat) freeze/(red|blue|model)/`,
		` (change open/setting/solo|drop open/reviewer)$`,
		`^evaluation/1 drop freeze/pack$`,
		// Only a reader who has the pack's file, or the weights, can tell these.
		` change freeze/terms/(pack/cases|weights)$`,
		` drop freeze/terms/judge/url$`,
		`^harness/. (change|drop|repeat) freeze/(command|environment|marks|inputs/left_out)(/|$)`,
	}},
	{"a measurement that leaves its check as it was, or one made twice", []string{
		` change isolation/findings/(image_digest|asked/\w+|(host|inside)/(runner_)?uid)$`,
		` change isolation/findings/(inside/tmp|host/cgroup/\w+)$`,
		// Each of these makes a check WEAK, so it goes unnoticed only where the check already was.
		` (drop isolation/findings/(asked|host)|change isolation/findings/\w+/seccomp)$`,
		` (drop|repeat) (isolation/findings/\w+/writable|coverage/coverage/probes)/n$`,
		` repeat (isolation|coverage)$`,
		// What other runs spent under one mandate is not in this bundle.
		` change request/ruling/spent_elsewhere$`,
	}},
	{"a place in a series, which only the other runs of that series can contradict", []string{
		` (change|drop) freeze/series/(series|token|session|number|previous)$`,
		` (change citation/head|swap coverage\+citation)$`,
		` change \w+/account/turn$`,
		` drop freeze/series$`,
	}},
	{"a label or a reason for people, which no rule reads", []string{
		` change \w+\.(from|to)$`,
		` change denial\.decision=`,
		` change changed\.ref$`,
		`^events/. change event\.ref$`,
		`^(agent|endpoint)/1 change settle/ruling/rule$`,
		` change \S+/(reason|detail|probes/n/name)$`,
		` (change|drop) (coverage/coverage/unrecorded|freeze/pack_name|freeze/pack/name)$`,
		` change (task/task/(name|metrics/n/name)|samples/samples/n/(id|epoch))$`,
		` repeat task/task/(files|metrics)/n$`,
		// Only the result file, or a replay, shows that the tool reported more.
		` drop task/task/metrics/n$`,
	}},
	{"one more or one less of a hop that nothing else counts or depends on", []string{
		` (drop|repeat) (event|denial|observed|request|artifact)$`,
		// An action is denied when nobody answers, and may be given up after its approval.
		` (drop approval|change settle\.decision)=deny$`,
		// A run stores a bounded number of hidden values, and past that only their markers.
		` drop \w+/hidden\.\d+$`,
	}},
	{"the order of two hops that do not depend on each other", []string{
		` swap (event\+event|observation\+observation|request\+request|outcome\+(outcome|attack))$`,
		// Receipts may stand anywhere after the last answer.
		` swap (\w+\+receipts|receipts\+(results|outcome))$`,
		` swap (isolation\+(isolation|coverage|settings|attack)|alert\+coverage|(result|settle)\+approval)$`,
		` swap (\w+\+denial|denial\+\w+|result\+request|coverage\+(request|observed)|\w+\+artifact)$`,
	}},
}
