"""What the chart renders, and what it refuses."""

import json

import pytest

from deploy.generate import FILES, generated
from extproc.policy import parse_policy, policy_from
from extproc.settings import Settings
from tests.deploy.programs import CHART, DEPLOY, EXAMPLES, example, read_yaml, render, run, template

POSTGRES = {"store": {"postgres": {"name": "db", "key": "url"}}}
ISTIO = {"mode": "istio", "istio": {"gateway": {"namespace": "ingress", "selector": {"istio": "models"}}}}


def envoy_gateway(**kubernetes):
    spec = {"provider": {"type": "Kubernetes", "kubernetes": kubernetes}}
    return {"mode": "envoy-gateway", "envoyGateway": {"gateway": {"name": "models"}, "proxySpec": spec}}


def test_the_generated_files_are_current():
    committed = {path: path.read_text() for path in FILES.rglob("*.json")}
    assert committed == generated(), "run: python -m deploy.generate"


@pytest.mark.parametrize("name", [None, *(path.stem for path in EXAMPLES)])
def test_strict_lint_passes_and_the_policy_is_valid(name, monkeypatch):
    args = example(name) if name else ()
    monkeypatch.setenv("GUARDRAILS_JUDGE_URL", "http://judge.example/v1")
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, *args).stdout
    text = render({}, *args).one("ConfigMap", "guardrails")["data"]["policy.yaml"]
    policy_from(parse_policy(text), Settings())


def test_the_schema_knows_every_value():
    known = json.loads((CHART / "values.schema.json").read_text())["properties"]
    assert known.keys() - {"global"} == read_yaml(CHART / "values.yaml").keys()


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"replicas": 2}, "each pod would keep a journal, saved policies and agent limits of its own"),
        ({"replicas": 2, "store": {"persistence": {"enabled": False}}}, "need a shared store"),
        ({"replicas": 2, "store": {"persistence": {"existingClaim": "nfs"}}}, "need a shared store"),
        ({"replicas": 2} | envoy_gateway(), "need a shared store"),
        ({"autoscaling": {"enabled": True}}, "autoscaling needs a shared store"),
        ({"replicas": 2, "env": [{"name": "GUARDRAILS_STORE", "value": "/tmp/a"}]} | POSTGRES, "use `store`"),
        ({"autoscaling": {"enabled": True, "minReplicas": 11}} | POSTGRES, "above autoscaling.maxReplicas"),
        ({"autoscaling": {"enabled": True}, "resources": {"requests": None}} | POSTGRES, "resources.requests.cpu"),
        (envoy_gateway(envoyDeployment={"replicas": 3}), "may not say how many pods run"),
        (envoy_gateway(envoyHpa={"maxReplicas": 3}), "may not say how many pods run"),
        (envoy_gateway(envoyDeployment={"patch": {"type": "JSONMerge"}}), "must be a StrategicMerge"),
        ({"mode": "envoy-gateway"}, "needs envoyGateway.gateway.name"),
        ({"mode": "istio"}, "an empty selector would reach every gateway"),
        (ISTIO | {"workers": 2}, "raise replicas, not workers"),
        ({"policy": {"mode": "monitor_only"}, "policyConfigMap": "ours"}, "not both"),
        ({"policy": {"identity": {"user": {"metadata": "jwt:sub"}}}}, "no filter writes any"),
        ({"upstreams": []}, "name the API to guard"),
        ({"upstreams": ["/a=http://one.example", "/a/=http://two.example"]}, "the same prefix"),
        ({"upstreams": ["api.openai.com"]}, "upstreams"),
        ({"upstreams": ["https://kim:pw@api.example"]}, "upstreams"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"secrets": {"key": {"name": "keys"}}}, "key"),
        ({"secrets": {"adminToken": "in the open"}}, "adminToken"),
    ],
)
def test_it_refuses_with_the_reason(values, reason):
    done = template(values, check=False)
    assert done.returncode != 0
    assert reason in done.stderr


def test_by_default_the_console_has_no_service_and_only_prometheus_reaches_its_port():
    manifests = render()
    assert [port["targetPort"] for port in manifests.one("Service")["spec"]["ports"]] == ["http"]
    traffic, admin = manifests.one("NetworkPolicy")["spec"]["ingress"]
    assert traffic == {"ports": [{"port": 8080}]}
    assert [peer["podSelector"]["matchLabels"] for peer in admin["from"]] == [{"app.kubernetes.io/name": "prometheus"}]
    assert render({"networkPolicy": {"admin": []}}).one("NetworkPolicy")["spec"]["ingress"] == [traffic]


def test_every_container_has_a_read_only_root_and_the_pod_outlasts_its_drain():
    pod = render({"shutdown": {"drainSeconds": 1000}}).pod
    assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in pod["initContainers"] + pod["containers"])
    assert pod["terminationGracePeriodSeconds"] > 1005


def test_pods_on_one_volume_are_held_to_one_node_beside_the_users_own_affinity():
    key = "requiredDuringSchedulingIgnoredDuringExecution"
    theirs = {"podAffinity": {key: [{"topologyKey": "zone"}]}, "nodeAffinity": {key: {"nodeSelectorTerms": []}}}
    affinity = render({"affinity": theirs}).pod["affinity"]
    assert [term["topologyKey"] for term in affinity["podAffinity"][key]] == ["zone", "kubernetes.io/hostname"]
    assert affinity["nodeAffinity"] == theirs["nodeAffinity"]
    assert render({"affinity": theirs} | POSTGRES).pod["affinity"] == theirs


def test_a_fleet_is_scaled_and_monitored_and_renders_the_same_each_time():
    manifests = render({}, *example("fleet"))
    assert manifests == render({}, *example("fleet"))
    deployment = manifests.one("Deployment")["spec"]
    labels = deployment["template"]["metadata"]["labels"].items()
    assert "replicas" not in deployment
    assert manifests.one("HorizontalPodAutoscaler")["spec"]["minReplicas"] == 3
    assert manifests.one("PodDisruptionBudget")["spec"]["selector"]["matchLabels"].items() <= labels

    monitor = manifests.one("ServiceMonitor")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    (service,) = (each for each in manifests.all("Service") if wanted <= each["metadata"]["labels"].items())
    assert service["spec"]["selector"].items() <= labels
    assert service["spec"]["ports"] == [{"name": monitor["endpoints"][0]["port"], "port": 9090}]

    ours = f'job="{service["metadata"]["name"]}", namespace="guarded"'
    assert manifests.one("PrometheusRule")["spec"] == read_yaml(
        (FILES / "alerts.yaml").read_text().replace('job!=""', ours)
    )
    dashboards = {path.name: path.read_text() for path in (FILES / "dashboards").iterdir()}
    assert manifests.one("ConfigMap", "guardrails-dashboards")["data"] == dashboards


def test_a_policy_file_arrives_byte_for_byte(tmp_path):
    text = "\ufeff# Ours\r\nmode: monitor_only\r\nloop: {mode: off}\r\n"
    (tmp_path / "policy.yaml").write_bytes(text.encode())
    manifests = render({}, f"--set-file=policy={tmp_path / 'policy.yaml'}")
    assert manifests.one("ConfigMap", "guardrails")["data"]["policy.yaml"] == text


@pytest.mark.parametrize("source", ["jwt:payload.sub", "envoy.filters.http.jwt_authn.payload.sub", "my.filter.user"])
def test_gateways_forward_the_metadata_that_the_policy_reads(source):
    policy = {"identity": {"user": {"metadata": source}, "agent": {"header": "x-agent-id"}}}
    expected = sorted(policy_from(policy, Settings()).metadata_namespaces)
    (ext_proc,) = render(envoy_gateway() | {"policy": policy}).one("EnvoyExtensionPolicy")["spec"]["extProc"]
    assert ext_proc["metadata"]["accessibleNamespaces"] == expected
    patch = render(ISTIO | {"policy": json.dumps(policy)}).one("EnvoyFilter")["spec"]["configPatches"][2]["patch"]
    assert patch["value"]["typed_config"]["metadata_options"]["forwarding_namespaces"]["untyped"] == expected


def test_the_sidecar_is_added_to_an_envoy_proxy_without_losing_what_it_had():
    theirs = {
        "pod": {"volumes": [{"name": "certs"}], "labels": {"team": "edge"}},
        "container": {"volumeMounts": [{"name": "certs"}]},
        "patch": {"value": {"spec": {"template": {"spec": {"initContainers": [{"name": "tune"}]}}}}},
    }
    spec = render(envoy_gateway(envoyDeployment=theirs, envoyService={"type": "NodePort"})).one("EnvoyProxy")["spec"]
    merged = spec["provider"]["kubernetes"]
    assert merged["envoyService"] == {"type": "NodePort"}
    deployment = merged["envoyDeployment"]
    assert deployment["pod"]["labels"] == {"team": "edge", "extproc-guardrails/instance": "guardrails"}
    assert deployment["pod"]["volumes"][0] == deployment["container"]["volumeMounts"][0] == {"name": "certs"}
    containers = deployment["patch"]["value"]["spec"]["template"]["spec"]["initContainers"]
    assert [each["name"] for each in containers] == ["tune", "guardrails"]


def test_a_live_gateway_can_get_the_sidecar_before_its_routes_depend_on_it():
    manifests = render({"envoyGateway": {"extensionPolicy": False}}, *example("envoy-gateway"))
    assert manifests.all("EnvoyProxy")
    assert not manifests.all("EnvoyExtensionPolicy")


def test_the_manual_names_every_value():
    manual = (DEPLOY.parent / "docs" / "deploy.md").read_text()
    assert [name for name in read_yaml(CHART / "values.yaml") if f"`{name}" not in manual] == []
