# From the repository's root: docker build -f deploy/Dockerfile -t extproc-guardrails:0.1.0 .
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
# `models` adds what the classifier check and PERSON detection need.
ARG LOCK=runtime
ENV PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY deploy/locks/ locks/
RUN python -m venv /opt/build \
 && /opt/build/bin/pip install --require-hashes --only-binary :all: -r locks/build.txt
RUN python -m venv --without-pip /opt/extproc \
 && /opt/build/bin/pip --python /opt/extproc/bin/python install --require-hashes --only-binary :all: -r "locks/${LOCK}.txt"
COPY pyproject.toml README.md LICENSE ./
COPY extproc/ extproc/
RUN /opt/build/bin/hatchling build --target wheel \
 && /opt/build/bin/pip --python /opt/extproc/bin/python install --no-index --no-deps dist/*.whl \
 && /opt/build/bin/pip --python /opt/extproc/bin/python check
RUN mkdir -p /empty

FROM ${BASE}
COPY --from=build /opt/extproc /opt/extproc
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /empty /run/extproc
COPY --from=build --chown=65532:65532 /empty /var/lib/extproc
ENV PATH=/opt/extproc/bin:${PATH} \
    HOME=/var/lib/extproc \
    GUARDRAILS_STORE=/var/lib/extproc/store.db
USER 65532:65532
EXPOSE 9002 9090
ENTRYPOINT ["extproc"]
CMD ["serve", "--listen=0.0.0.0:9002", "--admin=0.0.0.0:9090"]
