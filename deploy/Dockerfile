# From the top of the repository: docker build --file deploy/Dockerfile --tag tidings .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package tidings \
    && cp target/release/tidings /usr/local/bin/

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/tidings /usr/local/bin/
# Mount a volume here for the data, or in a cluster for the search index.
RUN install --directory --owner 10001 --group 10001 --mode 700 /var/lib/tidings
USER 10001:10001
ENV TIDINGS_DATA=/var/lib/tidings TIDINGS_LISTEN=0.0.0.0:7400
# For a backend in another container, also set TIDINGS_ADMIN_LISTEN=0.0.0.0:7401, and keep that port private.
EXPOSE 7400

# The health check cannot see the server's flags, so set the API key and the admin address as variables.
# Docker reserves a health check's exit code 2.
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m CMD tidings health || exit 1

# With no shell in between, SIGTERM reaches the server, which drains its connections.
ENTRYPOINT ["tidings"]
CMD ["serve"]
