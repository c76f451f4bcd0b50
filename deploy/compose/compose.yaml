# UPSTREAM=https://api.openai.com docker compose up --build
name: guardrails

x-locked-down: &locked-down
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-extproc: &extproc
  <<: *locked-down
  build: {context: ../.., dockerfile: deploy/Dockerfile}

services:
  guardrails:
    <<: *extproc
    command:
      - serve
      - --listen=unix:/run/extproc/sidecar.sock
      - --admin=0.0.0.0:9090
      - --policy=/etc/extproc/policy.yaml
    # Each is passed on only if your shell has it.
    environment:
      - GUARDRAILS_ADMIN_TOKEN
      - GUARDRAILS_JUDGE_URL
      - GUARDRAILS_JUDGE_MODEL
      - GUARDRAILS_JUDGE_API_KEY
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - run:/run/extproc
      - store:/var/lib/extproc
      # The folder, since a mounted file would not follow an editor that replaces it.
      - ./policy:/etc/extproc:ro
    tmpfs: [/tmp]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9090/readyz')"]
      interval: 5s
      start_period: 60s
    stop_grace_period: 45s
    restart: unless-stopped

  envoy-config:
    <<: *extproc
    entrypoint: [sh, -c, 'extproc envoy-config "$$@" > /run/extproc/envoy.yaml', sh]
    command: [--listen=0.0.0.0:8080, --sidecar=unix:/run/extproc/sidecar.sock, --access-log]
    # Several are separated by spaces, each as /PREFIX=URL.
    environment:
      GUARDRAILS_UPSTREAM: ${UPSTREAM:-https://api.openai.com}
    volumes: ["run:/run/extproc"]

  envoy:
    <<: *locked-down
    image: envoyproxy/envoy:v1.40.2
    entrypoint: [envoy]
    command: [--config-path, /run/extproc/envoy.yaml, --concurrency, "2", --log-level, warning, --disable-hot-restart]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["run:/run/extproc:ro"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on:
      envoy-config: {condition: service_completed_successfully}
      guardrails: {condition: service_healthy}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9091:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../chart/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/guardrails-overview.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/guardrails.yaml:ro
      - ../chart/files/dashboards:/etc/dashboards:ro
    restart: unless-stopped

volumes:
  run:
  store:
  prometheus:
