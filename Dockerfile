# podprof's one image: the webhook, the collector, podprof-certs, and the sidecar with the agent.
FROM docker.io/library/debian:bookworm-slim AS build
WORKDIR /src
COPY hack/setup hack/
COPY hack/needs/build*.txt hack/needs/
RUN hack/setup build
COPY . .
RUN make && hack/image-root /image

# Only the programs and their libraries: no shell, no package manager.
FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
