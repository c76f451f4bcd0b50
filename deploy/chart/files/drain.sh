# Envoy drops every stream at SIGTERM, so this runs first. Its image has bash, but no HTTP client.
admin_port=$1 delay=$2 patience=$3

ask() {
  {
    printf '%s %s HTTP/1.1\r\nhost: envoy\r\ncontent-length: 0\r\nconnection: close\r\n\r\n' "$1" "$2" >&3
    cat <&3
  } 3<>"/dev/tcp/127.0.0.1/$admin_port"
}

busy() {
  ask GET /stats?filter=downstream_ | grep -E '^http\.guarded\.downstream_(rq_active|cx_tx_bytes_buffered): [1-9]'
}

# From here each response closes its connection, so that its client finds another pod.
ask POST /healthcheck/fail >/dev/null
sleep "$delay"
ask POST /drain_listeners >/dev/null
SECONDS=0
while ((SECONDS < patience)) && busy >/dev/null; do
  sleep 0.2
done
