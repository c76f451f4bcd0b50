"""`python -m deploy.generate` writes the chart's generated files: the dashboards, and the filters for Istio."""

import json
from pathlib import Path

from deploy.dashboards import dashboards
from extproc.cli.addresses import Address
from extproc.cli.bootstrap import EnvoyOptions, guard_filters

FILES = Path(__file__).parent / "chart" / "files"


def generated() -> dict[Path, str]:
    documents: dict[str, object] = {f"dashboards/{uid}": each for uid, each in dashboards().items()}
    # The filters name a cluster, and so hold neither address.
    documents["filters"] = guard_filters(EnvoyOptions(listen=Address(), upstreams=(), sidecars=[Address()]))
    return {FILES / f"{name}.json": json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
