# From the repository's root: docker build -f scripts/deploy/Dockerfile -t gale .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /gale . && CGO_ENABLED=0 scripts/notices >/NOTICES.txt

# Python is for multilang components. Add nodejs, or whatever else yours run.
FROM debian:stable-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tini tzdata python3 python3-venv \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 7700 --user-group --create-home --home-dir /var/lib/gale gale
COPY --from=build /gale /usr/bin/gale
COPY --from=build /NOTICES.txt /usr/share/doc/gale/NOTICES.txt
USER 7700
ENV GALE_DATA_DIR=/var/lib/gale/data GALE_BIND=0.0.0.0:7700 GALE_STOP_WORKERS=true
VOLUME /var/lib/gale
EXPOSE 7700/tcp 7700-7799/udp
ENTRYPOINT ["tini", "--", "gale"]
CMD ["server"]
