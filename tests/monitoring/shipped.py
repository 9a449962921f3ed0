"""The alerts and the dashboard, as the chart ships them."""

import json
import re

import yaml

from tests.stories import ROOT

CHART = ROOT / "charts" / "kuntur"
RULES_FILE = CHART / "files" / "alerts.yaml"
DASHBOARD_FILE = CHART / "files" / "dashboard.json"

RULES = yaml.safe_load(RULES_FILE.read_text())
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
DASHBOARD = json.loads(DASHBOARD_FILE.read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"}


def metrics_in(text):
    return set(re.findall(r"\b(?:kuntur|process)_\w+", text))


def expanded(target, **chosen):
    """A panel's query as Grafana sends it. A variable that is not chosen stands at All."""
    values = {
        "__rate_interval": "2m",
        **{name: each["allValue"] for name, each in VARIABLES.items()},
        **chosen,
    }
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], target["expr"])
