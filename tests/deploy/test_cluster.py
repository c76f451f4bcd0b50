"""The chart against a real kube-apiserver, in namespaces that enforce the `restricted` Pod Security level."""

import copy
import json

import pytest

from tests.deploy.cluster import running_cluster
from tests.deploy.programs import CHART, EXAMPLES, example, render


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        running.declare("monitoring.coreos.com/v1", "ServiceMonitor", "PrometheusRule")
        running.declare("networking.istio.io/v1alpha3", "EnvoyFilter")
        policies = ("EnvoyExtensionPolicy", "BackendTrafficPolicy", "ClientTrafficPolicy")
        running.declare("gateway.envoyproxy.io/v1alpha1", "EnvoyProxy", "Backend", *policies)
        for name in ("guarded", "istio-ingress"):
            running.restricted_namespace(name)
        yield running


def accepts(cluster, *objects):
    return cluster.create(*objects, flags=["--dry-run=server"], check=False)


def pod_of(deployment):
    template = copy.deepcopy(deployment["spec"]["template"])
    template["metadata"] |= {"name": "sample", "namespace": "guarded"}
    return {"apiVersion": "v1", "kind": "Pod", **template}


EVERY_SWITCH = {
    "console": {"service": {"enabled": True}},
    "envoy": {"caBundle": {"name": "roots", "key": "ca.pem"}, "image": {"digest": "sha256:" + "0" * 64}},
    "store": {"persistence": {"enabled": False}},
    "policyConfigMap": "ours",
    "bindAddress": "::",
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}},
    "tracing": {"endpoint": "http://collector:4318"},
    "envFrom": [{"secretRef": {"name": "hooks"}}],
    "volumes": [{"name": "models", "emptyDir": {}}],
    "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    "imagePullSecrets": [{"name": "pull"}],
    "nodeSelector": {"pool": "gateways"},
    "tolerations": [{"operator": "Exists"}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "1"},
}
CASES = {
    "no values": ({}, (), "guardrails"),
    "every switch": (EVERY_SWITCH, (), "guardrails"),
    "an awkward name": ({}, (), "1.0-" + "x" * 49),
} | {path.stem: ({}, example(path.stem), "g") for path in EXAMPLES}


@pytest.mark.parametrize(("values", "args", "release"), CASES.values(), ids=CASES)
def test_the_api_server_accepts_the_output_and_its_pods(cluster, values, args, release):
    manifests = render(values, *args, "--api-versions=monitoring.coreos.com/v1", release=release)
    answer = accepts(cluster, *manifests, *map(pod_of, manifests.all("Deployment")))
    assert answer.returncode == 0, answer.stderr


def test_the_namespace_does_refuse_a_pod_that_may_run_as_root(cluster):
    manifests = render({"podSecurityContext": {"runAsNonRoot": False}})
    assert "violates PodSecurity" in accepts(cluster, pod_of(manifests.one("Deployment"))).stderr


def test_envoy_gateways_patch_applies_to_a_deployment_and_leaves_it_restricted(cluster):
    proxy = render({}, *example("envoy-gateway")).one("EnvoyProxy")
    ours = proxy["spec"]["provider"]["kubernetes"]["envoyDeployment"]
    locked = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, "capabilities": {"drop": ["ALL"]}}
    envoy = {"name": "envoy", "image": "envoy", "securityContext": locked | {"allowPrivilegeEscalation": False}}
    pod = dict(ours["pod"], containers=[envoy | ours["container"]])
    labels = pod.pop("labels")
    theirs = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "gateway", "namespace": "guarded"},
        "spec": {
            "strategy": ours["strategy"],
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
    flags = "--local", "-f-", "--output=json", f"--patch={json.dumps(ours['patch']['value'])}"
    patched = json.loads(cluster.kubectl("patch", *flags, input=json.dumps(theirs)).stdout)
    assert [each["name"] for each in patched["spec"]["template"]["spec"]["initContainers"]] == ["guardrails"]
    answer = accepts(cluster, patched, pod_of(patched))
    assert answer.returncode == 0, answer.stderr


def test_install_upgrade_and_uninstall_keep_the_keys_and_the_volume(cluster):
    cluster.restricted_namespace("life")
    here = "--namespace=life"

    def helm(verb, *args):
        done = cluster.helm(verb, "guardrails", CHART, here, *args)
        assert "PodSecurity" not in done.stderr
        return done.stdout

    def keys():
        return cluster.get("secret", "guardrails", here)["data"]

    def kinds():
        every = "deploy,svc,cm,secret,pvc,netpol,servicemonitors,prometheusrules"
        found = cluster.get(every, here, "--selector=extproc-guardrails/instance=guardrails")["items"]
        return {each["kind"] for each in found}

    assert "http://guardrails.life.svc:80  for https://api.openai.com" in helm("install")
    assert {"Deployment", "PersistentVolumeClaim", "ServiceMonitor", "PrometheusRule"} < kinds()
    first, claim = keys(), cluster.get("pvc", "guardrails", here)["metadata"]["uid"]

    helm("upgrade", "--set=policy.mode=monitor_only")
    assert "monitor_only" in cluster.get("cm", "guardrails", here)["data"]["policy.yaml"]
    assert cluster.get("deploy", "guardrails", here)["metadata"]["generation"] == 1
    assert keys() == first

    helm("upgrade", "--set=store.persistence.enabled=false")
    both = keys()
    assert both.keys() == {"admin-token", "key"}
    assert both["admin-token"] == first["admin-token"]
    helm("upgrade", "--set=store.persistence.enabled=false,workers=2")
    assert keys() == both

    cluster.helm("uninstall", "guardrails", here)
    assert kinds() == {"Secret", "PersistentVolumeClaim"}
    helm("install")
    assert keys() == both
    assert cluster.get("pvc", "guardrails", here)["metadata"]["uid"] == claim
