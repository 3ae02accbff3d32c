"""A drift report as JSON, JUnit XML and HTML."""

import dataclasses
import json
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree

import jinja2

from wingpu.converge.changes import Change
from wingpu.model.text import printable, redacted, shortened
from wingpu.report.drift import CHECKS, Report, check_of, hosts_text


def as_json(report: Report) -> str:
    def finding(change: Change) -> dict[str, Any]:
        return {**dataclasses.asdict(change), "check": check_of(change)}

    hosts = [
        {
            "name": h.name,
            "status": h.status,
            "findings": list(map(finding, h.findings)),
            "error": h.error,
            "unchecked": h.unchecked,
        }
        for h in report.hosts
    ]
    causes = list(map(dataclasses.asdict, report.causes))
    return json.dumps(
        redacted({"schema": 1, "time": report.time.isoformat(timespec="seconds"), "hosts": hosts, "causes": causes}),
        indent=1,
    )


def as_junit(report: Report) -> str:
    """A case for each host: drift is a failure, and an unknown host an error."""
    counts = {"tests": len(report.hosts), "failures": report.count("drifted"), "errors": report.count("unknown")}
    attributes = {key: str(value) for key, value in counts.items()}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(
        root, "testsuite", attributes, name="wingpu drift", timestamp=f"{report.time:%Y-%m-%dT%H:%M:%S}"
    )
    for host in report.hosts:
        case = ElementTree.SubElement(suite, "testcase", classname="drift", name=printable(host.name))
        if host.findings:
            failure = ElementTree.SubElement(
                case, "failure", message=printable(shortened("; ".join(map(str, host.findings)), 500))
            )
            parts = [
                (str(f), f"  expected: {f.expected}", f"  actual: {f.actual}", f.remedy, f.diff) for f in host.findings
            ]
            failure.text = printable("\n".join(filter(None, [*(line for part in parts for line in part), host.error])))
        elif host.error:
            ElementTree.SubElement(case, "error", message=printable(host.error))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def as_html(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
    )
    template = environment.from_string(files("wingpu.report").joinpath("drift.html.j2").read_text("utf-8"))
    order = {"drifted": 0, "unknown": 1, "ok": 2}
    hosts = sorted(report.hosts, key=lambda host: order[host.status])
    return template.render(report=report, hosts=hosts, checks=CHECKS, check_of=check_of, hosts_text=hosts_text)
