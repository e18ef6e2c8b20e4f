# The same image as that of hack/release, which needs no Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN hack/release /release \
 && install -D /release/rudderpost-linux-* /image/usr/local/bin/rudderpost \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && echo 'rudderpost:x:65532:65532::/tmp:/sbin/nologin' >/image/etc/passwd \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/rudderpost"]
CMD ["manager"]
