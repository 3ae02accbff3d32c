"""Each probe's convolution, training and benchmark, against the real framework on a CPU."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.host import ENVS, group
from tests.support.project import REPOSITORY
from wingpu.sandbox import cache

pytestmark = pytest.mark.lab
HOST = REPOSITORY / "wingpu/probes/host"


def stages(output):
    findings = [json.loads(line[7:]) for line in output.splitlines() if line.startswith("@probe ")]
    assert not [finding for finding in findings if "error" in finding], output
    return [finding["stage"] for finding in findings if finding["stage"] != "loading"]


@pytest.mark.parametrize(
    ("packages", "frameworks", "backend"),
    [
        (["torch==2.13.0", "numpy", "keras"], ["torch", "keras"], "torch"),
        (["tensorflow-cpu==2.15.1"], ["tensorflow", "keras"], "tensorflow"),
        (["onnxruntime"], ["onnxruntime"], ""),
    ],
)
def test_on_linux(packages, frameworks, backend):
    def install(folder):
        cache.run([sys.executable, "-m", "venv", folder])
        cache.run([folder / "bin/pip", "install", "--quiet", *packages])

    python = cache.built("frameworks", packages, install) / "bin/python"
    for framework in frameworks:
        command = [python, "-B", HOST / "probe.py", framework, "--device", "cpu", "--benchmark"]
        ran = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "KERAS_BACKEND": backend})
        assert stages(ran.stdout + ran.stderr) == ["import", "gpu", "benchmark"]


@pytest.mark.parametrize(
    ("name", "frameworks"),
    [("theano", ["theano", "keras"]), ("tensorflow1", ["tensorflow"]), ("chainer", ["chainer", "cupy"])],
)
def test_under_wine(new_pc, name, frameworks):
    pc, stack = new_pc(), group(name)
    pc.run(stack=stack).ok()
    cache.link_tree(HOST, pc.path(r"C:\probes"))
    (env,) = stack["envs"]
    assert pc.path(rf"{ENVS}\{env}").exists()
    for framework in frameworks:
        options = ["--benchmark"] if name == "chainer" else []
        code = (
            "import subprocess, sys; subprocess.call([sys.executable, '-B', 'C:/probes/probe.py', "
            f"{framework!r}, '--device', 'cpu'] + {options!r})"
        )
        assert stages(pc.activated(env, code)) == ["import", "gpu", *(["benchmark"] if options else [])]
    pc.stop()
