# The same image as that of hack/release, which needs no Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN hack/release /release \
 && mkdir /layout /image \
 && tar -C /layout -xf /release/rudderpost-image-*.tar \
 && tar -C /image -xzf "$(ls -S /layout/blobs/sha256/* | head -n 1)"

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/rudderpost"]
CMD ["manager"]
