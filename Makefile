# What the long tests and the linters need is installed here, outside the checkout.
export HOPLOG_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hoplog-tools
export PATH := $(HOPLOG_TOOLS)/bin:$(PATH)

.PHONY: demo build setup test test-long tools lint bench soak crashes fuzz vectors reference figures dist

demo: setup build ## install Podman where possible, build, and run the demo
	bin/hoplog demo

build: ## build bin/hoplog and bin/hoplog-verify
	go build -o bin/ ./cmd/...

setup:
	@bash deploy/setup.sh

test: setup ## the quick tests, with real Podman
	go test -race ./...

test-long: setup tools ## tests with real servers, a browser and a model
	go test -tags long -run '^TestLong' -count 1 -p 1 -timeout 40m ./...

tools:
	@for script in .ci/tools/*.sh; do echo "$$script"; bash "$$script" || exit; done

lint: ## gofmt, go vet, staticcheck, ruff and mypy
	@bash .ci/lint

bench: setup tools ## every speed ratio, each measured side by side
	@bash .ci/bench/litellm.sh
	go test -tags long -run '^$$' -bench '^BenchmarkRatio' -benchtime 1x -p 1 -timeout 60m ./... | grep -v -e '^ok' -e '^?' -e '^PASS'

REQUESTS ?= 200000
soak: ## REQUESTS requests through a gateway, with rotation and ten kills
	go test -tags long ./cmd/internal/systemtest -run '^$$' -bench '^BenchmarkGatewaySoak$$' -benchtime 1x -timeout 60m -requests $(REQUESTS)

KILLS ?= 1000
SEED ?= 1
crashes: ## the crash harness: KILLS kills, with stops, failed writes, restores and copied homes
	go test -tags long ./cmd/internal/systemtest -run '^TestLongCrashes$$' -count 1 -v -timeout 60m -kills $(KILLS) -seed $(SEED)

# Left to itself, the fuzzer spends up to a minute shrinking each new input, and tries few.
FUZZTIME ?= 10m
fuzz: ## every fuzz target in turn, for FUZZTIME each
	@git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|/[^/]*:func (\w+).*| \1|' | while read -r dir name; do \
		echo "$$dir $$name"; go test ./$$dir -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x </dev/null || exit; done

vectors: ## write the conformance vectors again
	go test ./verifier/internal/vectors -update

reference: ## write docs/commands.md again
	go test ./cmd/hoplog -run TestCommandReference -update-reference

figures: ## recompute the figures in docs/studies.md from docs/data
	go test ./cmd/internal/study -run '^TestPublishedFigures$$' -update

dist: ## reproducible archives and hoplog-verify.html, with checksums, in dist/
	@bash deploy/dist.sh
