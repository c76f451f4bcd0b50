"""The alerts under promtool, and the dashboards against a real Prometheus that scrapes a real sidecar."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from string import Template
from urllib.parse import urlencode

import pytest
from prometheus_client.metrics import MetricWrapperBase
from prometheus_client.parser import text_string_to_metric_families

from deploy.generate import FILES
from extproc import metrics
from extproc.cli.addresses import Address
from extproc.cli.children import Children
from extproc.cli.demo.client import Client
from extproc.cli.demo.model import Model
from extproc.cli.demo.scenes import SCENES
from tests.deploy.programs import DEPLOY, ROOT, program, read_yaml, run
from tests.deploy.traffic import DEMO_POLICY, wrong_rows
from tests.support.client import get
from tests.support.judge import FORBIDDEN, ScriptedJudge
from tests.support.play import chat, user
from tests.support.ports import free_port
from tests.support.stack import Stack, eventually

ALERT_TESTS = Path(__file__).with_name("alerts.test.yaml")
ALERTS = {rule["alert"]: rule["expr"] for rule in read_yaml(FILES / "alerts.yaml")["groups"][0]["rules"]}
DASHBOARDS = [json.loads(path.read_text()) for path in sorted((FILES / "dashboards").iterdir())]
METRICS = [
    family for each in vars(metrics).values() if isinstance(each, MetricWrapperBase) for family in each.describe()
]


def test_each_alert_fires_and_clears():
    run("promtool", "test", "rules", ALERT_TESTS)
    shown = set()
    for case in read_yaml(ALERT_TESTS)["tests"]:
        before, (firing,), after = (point["exp_samples"] for point in case["promql_expr_test"])
        assert before == after == []
        shown.add(re.search(r'alertname="(\w+)"', firing["labels"])[1])
    assert shown == ALERTS.keys()


def test_the_manual_names_every_metric_and_alert():
    manual = (ROOT / "docs" / "observability.md").read_text()
    names = [family.name + "_total" * (family.type == "counter") for family in METRICS]
    assert [name for name in (*names, *ALERTS) if f"`{name}`" not in manual] == []


@contextmanager
def prometheus(target):
    """Yield a function that calls the API of one that runs Compose's configuration, with a quicker scrape."""
    config = read_yaml(DEPLOY / "compose" / "prometheus.yaml")
    config["global"]["scrape_interval"] = "250ms"
    config["rule_files"] = [str(FILES / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    address = Address("127.0.0.1", free_port())

    def api(path, **query):
        reply = get(f"{address.url}/api/v1/{path}?{urlencode(query)}")
        assert reply.status == 200, reply.text
        return reply.json()["data"]

    with Children() as children:
        (children.folder / "config.yaml").write_text(json.dumps(config))
        command = [program("prometheus"), "--config.file=config.yaml", f"--web.listen-address={address}"]
        children.start(command, cwd=children.folder, stderr=subprocess.DEVNULL)
        eventually(lambda: address.answers() and get(f"{address.url}/-/ready").status == 200, 60)
        yield api


def exposed(stack):
    families = text_string_to_metric_families(get(f"{stack.admin_url}/metrics").text)
    return {(each.name, *sorted(each.labels.items())): each.value for family in families for each in family.samples}


def demo_traffic(address, model):
    """The demo's scenes, and then what they lack: a judge, a timeout, monitor mode and a rate limit."""
    assert wrong_rows(address, model, [scene.play for scene in SCENES]) == []
    client = Client(address)
    model.prepare()
    calls = [("judged", "Hello"), ("judged", "Hello"), ("judged", "SLOW"), ("watched", f"Project Nightjar {FORBIDDEN}")]
    for agent, text in calls:
        assert client.post("/v1/chat/completions", chat(user(text)), {"x-agent-id": agent}).status == 200
    statuses = [client.post("/v1/chat/completions", chat(user(f"{n}")), {"x-agent-id": "hasty"}).status for n in "12"]
    assert statuses == [200, 429]


@pytest.fixture(scope="module")
def scraped():
    """Prometheus's API, and the sidecar's samples before and after the traffic."""
    policy = read_yaml(DEMO_POLICY)
    control = {"check": "policy", "stage": "input", "action": "block", "settings": {"policy": "No forbidden words."}}
    policy["agents"] |= {
        "judged": {"controls": [control], "timeout_ms": 1000},
        "watched": {"mode": "monitor_only"},
        "hasty": {"limits": {"model_calls": True, "daily_messages": 1}},
    }
    with (
        Model() as model,
        ScriptedJudge(hang="SLOW") as judge,
        Stack(model.address.url, policy, workers=2, env={"GUARDRAILS_JUDGE_URL": judge.url}) as stack,
        prometheus(stack.admin_url.removeprefix("http://")) as api,
    ):

        def await_scrape():
            now = time.time()
            eventually(lambda: api("query", query=f"timestamp(guardrails_open_streams) > {now}")["result"], 60)

        await_scrape()
        before = exposed(stack)
        demo_traffic(Address.parse(stack.url.removeprefix("http://")), model)
        eventually(lambda: stack.metric("guardrails_open_streams") == stack.metric("guardrails_journal_backlog") == 0)
        await_scrape()
        yield api, before, exposed(stack)


def as_grafana_would(query, dashboard):
    variables = {each["name"]: each.get("allValue") for each in dashboard["templating"]["list"]}
    return Template(query).substitute(variables, __rate_interval="2m", __range="1h")


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_every_query_of_a_dashboard_returns_data(scraped, dashboard):
    api, _, _ = scraped

    def has_data(target):
        result = api("query", query=as_grafana_would(target["expr"], dashboard))["result"]
        return any(each["value"][1] != "NaN" for each in result)

    panels = dashboard["panels"]
    assert [panel["title"] for panel in panels if not all(map(has_data, panel["targets"]))] == []
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        # Only Kubernetes adds a namespace.
        assert api(f"label/{label}/values", **{"match[]": series}) or label == "namespace"


def test_no_event_creates_its_series_so_increase_sees_the_first(scraped):
    api, before, after = scraped
    assert [series for series in after if series not in before] == []
    query = 'sum(increase(guardrails_decisions_total{outcome="retracted"}[5m]))'
    assert float(api("query", query=query)["result"][0]["value"][1]) >= 1


def test_every_metric_is_exposed_and_on_a_dashboard_and_alerts_read_only_those(scraped):
    _, _, after = scraped
    names = {series[0] for series in after}
    drawn = json.dumps(DASHBOARDS)
    assert [family.name for family in METRICS if family.name not in drawn] == []
    assert set(re.findall(r"guardrails_\w+", "".join(ALERTS.values()))) <= names
