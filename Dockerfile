# NOT RUN: no Docker engine has built this. docs/install.md says how to use the image.

FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN go run ./deploy/release -out /dist "linux/$TARGETARCH" \
 && mkdir /unpacked /empty \
 && tar -xzf /dist/*.tar.gz -C /unpacked --strip-components=1

FROM scratch
COPY --from=build /unpacked/stele /usr/bin/
COPY --from=build /unpacked/LICENSE /unpacked/NOTICES /usr/share/doc/stele/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /var/lib/stele
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
WORKDIR /var/lib/stele
ENV STELE_DATA=/var/lib/stele/data
VOLUME /var/lib/stele
EXPOSE 27017 9042 6379 11211 9090 8080 8098 8087 3306 7070 7946
ENTRYPOINT ["/usr/bin/stele"]
# This fails until the volume has a user: run `user add NAME --admin` on it first.
CMD ["serve", "--host", "0.0.0.0"]
