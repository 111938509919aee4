GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build test race lint compat bench soak

# bin/klamm, a static binary.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/klamm ./cmd/klamm

# Unit and in-process tests. Needs only Go.
test:
	go test ./...

# The same under the race detector, which needs a C compiler.
race:
	go test -race ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not gofmt-ed: $$unformatted"; exit 1; }
	go vet ./...
	GOOS=darwin go build ./...
	GOOS=windows go build ./...
	$(GOLANGCI_LINT) run
	cd compat-tests && go vet ./... && $(GOLANGCI_LINT) run

# Real clients and Apache Kafka beside Klamm. Needs Java 17, Maven and kcat.
compat:
	cd compat-tests && go test -count=1 -p 1 -timeout 20m ./...
