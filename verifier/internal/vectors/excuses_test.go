package vectors

// mutatedRules must each have an honest vector to make mutants of.
var mutatedRules = []string{
	"evaluation/1", "agent/1", "corpus/1", "endpoint/1", "study/1", "events/1", "control/1",
	"agent/2", "corpus/2", "endpoint/2", "events/3", "evaluation/2",
}

// unshowable lists the changes that no evidence can show. After each, every
// rule still holds, so the bundle is that of a run that could have happened.
var unshowable = []excuse{
	{"what a party or a server said, where every outcome and decision stays as recorded", []string{
		`^events/. \w+ event/(event|text)`,
		`^evaluation/. \w+ (answer/answer|denial/attack|(input|output)/rule)`,
		`^evaluation/. (change|drop) attack/attack/(judge_question|messages/n/content)$`,
		` (change|null|drop|repeat) (request/body|observed/body|result/reply)/`,
		` (change|null) (request/body|observed/body|result/reply)$`,
		` change (request|observed)/request/(url|method)$`,
		` (change|drop) result/response/status$`,
		`^corpus/. change (end/(stdout|stderr|exit/status)|artifact/artifact/name)$`,
		`^endpoint/. change event/event/`,
		`^study/. change observation/observation/`,
		`^control/. (change|drop) denial/request/(operation|run)$`,
	}},
	{"a frozen choice under which the same decisions follow", []string{
		` (change|repeat) freeze/(policy|upstreams|defence|set|design)`,
		` drop freeze/(policy/rules/n|upstreams/n)$`,
		` (change open/setting/solo|drop open/reviewer)$`,
	}},
	{"a measurement that still meets the profile, or one made twice", []string{
		` change isolation/findings/(image_digest|asked/\w+|(host|inside)/(runner_)?uid)$`,
		` (drop|repeat) isolation/findings/\w+/writable/n$`,
		` repeat (isolation|coverage|coverage/coverage/probes/n)$`,
	}},
	{"a label or a reason for people, which no rule reads", []string{
		` change \w+\.(from|to)$`,
		` change denial\.decision$`,
		`^events/. change event\.ref$`,
		`^(agent|endpoint)/1 change settle/ruling/rule$`,
		` change \S+/(reason|detail|probes/n/name)$`,
	}},
	{"one more or one less of a hop that nothing else counts or depends on", []string{
		` (drop|repeat) (event|denial|observed|request|artifact)$`,
		// A run stores a bounded number of hidden values, and past that only their markers.
		`/[23] drop \w+/hidden\.\d+$`,
	}},
	{"the order of two hops that do not depend on each other", []string{
		` swap (event\+event|observation\+observation|isolation\+(isolation|coverage)|alert\+coverage)$`,
		` swap (\w+\+denial|denial\+\w+|outcome\+attack|result\+request|coverage\+(request|observed)|\w+\+artifact)$`,
	}},
}
