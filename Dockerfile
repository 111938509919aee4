FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/usr/local/bin/klamm ./cmd/klamm \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -m 0770 -o 65532 -g 0 /image/var/lib/klamm

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/local/bin KLAMM_IN_CONTAINER=true
USER 65532:0
WORKDIR /var/lib/klamm
VOLUME /var/lib/klamm
# Clients on the host, clients in other containers, and HTTP.
EXPOSE 9092 19092 9644
HEALTHCHECK --interval=5s --timeout=10s --start-period=60s CMD ["klamm", "ping"]
ENTRYPOINT ["klamm"]
CMD ["serve"]
