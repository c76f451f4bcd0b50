"""A real kube-apiserver on etcd, both on loopback. It has no nodes, so nothing that it accepts is run."""

import json
import secrets
import subprocess
from contextlib import contextmanager

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from extproc.cli.addresses import Address
from extproc.cli.children import Children
from tests.deploy.programs import program, run
from tests.support.ports import free_port
from tests.support.stack import eventually


class Cluster:
    def __init__(self, kubeconfig):
        self._kubeconfig = kubeconfig
        self._env = {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(kubeconfig.with_name("cache"))}

    def kubectl(self, *args, **options):
        return run("kubectl", *args, env=self._env, **options)

    def helm(self, *args, **options):
        return run("helm", *args, env=self._env, **options)

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "--output=json").stdout)

    def create(self, *objects, flags=(), check=True):
        """Unknown fields are errors, and so is a warning, which is how Pod Security judges a Deployment."""
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.kubectl(
            "create", "--validate=strict", "--warnings-as-errors", *flags, "-f-", input=text, check=check
        )

    def restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
        )

    def declare(self, api_version, *kinds):
        """Stands in for another project's CRDs. It knows the kinds, and none of their fields."""
        group, version = api_version.split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        plurals = {kind: (kind.lower() + "s").replace("ys", "ies") for kind in kinds}
        definitions = [
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
                },
            }
            for kind, plural in plurals.items()
        ]
        self.create(*definitions)
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")


def _credentials(folder, address):
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "key.pem").write_bytes(key.private_bytes(*form))
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},tests,tests,system:masters\n")
    server = {"server": f"https://{address}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "tests", "cluster": server}],
        "users": [{"name": "tests", "user": {"token": token}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"


@contextmanager
def running_cluster():
    etcd, peer, api = (Address("127.0.0.1", free_port()) for _ in range(3))
    with Children() as children, open(children.folder / "log", "wb") as log:
        folder = children.folder
        cluster = Cluster(_credentials(folder, api))

        def start(name, **flags):
            words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
            return children.start([program(name), *words], stdout=log, stderr=subprocess.STDOUT)

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd.url,
            advertise_client_urls=etcd.url,
            listen_peer_urls=peer.url,
            initial_advertise_peer_urls=peer.url,
            initial_cluster=f"default={peer.url}",
        )
        server = start(
            "kube-apiserver",
            etcd_servers=etcd.url,
            bind_address=api.host,
            advertise_address=api.host,
            secure_port=api.port,
            cert_dir=folder,
            endpoint_reconciler_type="none",
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer=f"https://{api}",
            service_account_key_file=folder / "key.pem",
            service_account_signing_key_file=folder / "key.pem",
            service_cluster_ip_range="10.96.0.0/16",
        )

        def ready():
            assert server.poll() is None, (folder / "log").read_text()[-3000:]
            return api.answers() and cluster.kubectl("get", "--raw=/readyz", check=False).returncode == 0

        eventually(ready, 120)
        yield cluster
