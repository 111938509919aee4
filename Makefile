GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
FUZZTIME ?= 5m
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build release release-test test race lint compat compat-brokers compat-clients differential ecosystem suite soak fuzz bench bench-embed

# bin/klamm, a static binary.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/klamm ./cmd/klamm

# dist/: an archive for each of PLATFORMS, named for the version in its binary, and SHA256SUMS.
# Needs git, GNU tar, zip and sha256sum.
release:
	rm -rf dist && mkdir dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -buildvcs=true -ldflags='-s -w' -o dist/stage/ ./cmd/klamm; \
		name=klamm_$$(go version -m dist/stage/klamm* | awk '$$1 == "mod" { print $$3 }')_$${os}_$$arch; \
		cp -R README.md docs dist/stage; \
		mv dist/stage "dist/$$name"; \
		case $$os in \
			windows) (cd dist && zip -qrX "$$name.zip" "$$name") ;; \
			*) tar -C dist --owner=0 --group=0 -czf "dist/$$name.tar.gz" "$$name" ;; \
		esac; \
		rm -r "dist/$$name"; \
		echo "$$name"; \
	done
	cd dist && sha256sum klamm_* > SHA256SUMS

# The archives, go install, and the files in docs/deploy. Needs Linux with user namespaces, unzip and systemd-analyze.
release-test: release
	cd compat-tests && go test -count=1 -timeout 20m ./release

# Unit and in-process tests, then franz-go's own suite at a small size. Needs only Go.
test:
	go test ./...
	cd compat-tests && go test -count=1 ./franz

# The unit tests under the race detector, which needs a C compiler.
race:
	go test -race ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not gofmt-ed: $$unformatted"; exit 1; }
	go vet ./...
	GOOS=darwin go build ./...
	GOOS=windows go build ./...
	$(GOLANGCI_LINT) run
	cd compat-tests && go vet ./... && $(GOLANGCI_LINT) run

# Real clients and Apache Kafka beside Klamm. Needs Linux, Java 17, Maven, Python 3, Node.js, kcat,
# openssl, MIT Kerberos, Prometheus, Chromium and a C compiler. The two halves run side by side, since both often wait.
compat:
	$(MAKE) --jobs=2 --keep-going --output-sync compat-brokers compat-clients

compat-brokers:
	cd compat-tests && go test -count=1 -p 1 -timeout 20m \
		$$(go list ./... | grep -Ev '/(franz|release|ecosystem|clients|tools|cli|console|examples|monitoring)(/|$$)')

compat-clients:
	cd compat-tests && KLAMM_BROKERS=klamm go test -count=1 -p 1 -timeout 20m ./clients ./tools
	cd compat-tests && go test -count=1 -p 1 -timeout 20m ./cli ./console ./examples/... ./monitoring
	go test -race -count=1 ./server/servertest

# Kafka Streams, Connect, MirrorMaker 2 and Burrow; then the tests of clients and tools on Apache Kafka.
# Needs what compat does, and Debian's burrow.
ecosystem:
	cd compat-tests && go test -count=1 -timeout 20m ./ecosystem
	cd compat-tests && KLAMM_BROKERS=kafka go test -count=1 -p 1 -timeout 30m ./clients ./tools

# 100,000 generated requests to Klamm and to Kafka, then 20,000 with the authorizer on.
# SEED numbers the first of about 2,000 sequences, so SEED=5000 plays others.
SEED ?= 1
DIFFERENTIAL = cd compat-tests && go test -count=1 -v -timeout 60m ./differential -run TestKlammAnswers -differential.seed=$(SEED)
differential:
	$(DIFFERENTIAL) -differential.requests=100000
	$(DIFFERENTIAL) -differential.requests=20000 -differential.acls

# franz-go's suite at its full size, five times each on 1 broker, on 3 and over TLS.
suite:
	cd compat-tests && go test -count=5 -v -timeout 90m ./franz -full

# 20 minutes of mixed faults on 3 nodes.
soak:
	cd compat-tests && go test -count=1 -v -timeout 30m ./faults -run TestMixedFaults -faults.duration=20m

# Each fuzz target in turn, for FUZZTIME. A finding is saved under its package's testdata/fuzz.
fuzz:
	@for package in $$(go list ./...); do \
		targets=$$(go test -list '^Fuzz' $$package) || exit 1; \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s $$package || exit 1; \
		done; \
	done

# Klamm beside Apache Kafka. Needs Linux, Java 17, Maven, strace and an idle machine.
bench:
	cd compat-tests && CGO_ENABLED=0 go run ./bench -chart ../docs/performance.svg

# servertest's start beside kfake's, and a reset beside starting afresh. Needs an idle machine.
bench-embed:
	cd compat-tests && go test -run '^$$' -bench . -benchtime 100x ./embed
