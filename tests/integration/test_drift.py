"""Each kind of drift is caused on a host that is in sync, reported once, repaired, and then gone."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support.host import ENVS, TOOLKITS
from tests.support.mirror import Mirror

ROOT = rf"{TOOLKITS}\v13.0"
CUDNN = rf"{ROOT}\bin\x64\cudnn64_9.dll"
SITE, META = rf"{ENVS}\torch\Lib\site-packages", rf"{ENVS}\torch\conda-meta"
ENV = {"python": "3.10", "frameworks": {"torch": "2.11"}, "packages": ["bzip2=1.0.8"], "pip": ["six==1.17.0"]}
STACK = {
    "cuda": "13.0",
    "cudnn": "9.18",
    "envs": {"torch": {**ENV, "packages": [*ENV["packages"], "libzlib-wapi"], "pip": [*ENV["pip"], "idna"]}},
    "variables": {"LAB": "1"},
    "files": {"~/lab.ini": {"content": "ours"}},
    "verify": "driver",
}
REG_EXPAND_SZ = 2


@pytest.fixture(scope="module")
def provisioned(new_pc, tmp_path_factory):
    """Provisioning is slow, so this one also shows that a lock and a mirror made from it are enough."""
    pc, folder = new_pc(gpus=("RTX 5090",), driver="581.80"), tmp_path_factory.mktemp("mirror")
    pc.use(STACK).wingpu("lock").ok()
    pc.project.wingpu("mirror", folder).ok()
    lock = (pc.project.folder / "wingpu.lock").read_text()
    saved_by_notepad = pc.project.write("wingpu.lock", "\ufeff" + lock.replace("\n", "\r\n"))
    own, asked = Mirror(folder), len(pc.mirror.requests)
    pc.run(stack={**STACK, "mirror": own.url}).ok()
    own.stop()
    saved_by_notepad.unlink()
    assert pc.drift(STACK) == []
    return SimpleNamespace(pc=pc, lock=json.loads(lock), own=own.requests, elsewhere=pc.mirror.requests[asked:])


@pytest.fixture(scope="module")
def pc(provisioned):
    return provisioned.pc


def package(name):
    return f'env "torch" package {name}'


def sha(text):
    return f"sha256 {hashlib.sha256(text.encode()).hexdigest()[:12]}"


def put_wheel_in_place_of(pc, name, wheel):
    shutil.rmtree(next(pc.path(SITE).glob(f"{name}-*.dist-info")))
    shutil.rmtree(pc.path(rf"{SITE}\{name}"), ignore_errors=True)
    shutil.unpack_archive(next(pc.mirror.folder.glob(f"pip/pypi/{wheel}-*.whl")), pc.path(SITE), "zip")


def test_a_bare_host_gets_exactly_its_lock_from_its_mirror_alone(pc, provisioned):
    (env,) = provisioned.lock["envs"]
    assert provisioned.elsewhere == []
    assert not [path for path, _ in provisioned.own if "repodata" in path]
    assert {path.stem for path in pc.path(META).glob("*.json")} == {
        f"{pin['name']}-{pin['version']}-{pin['build']}" for pin in env["conda"]
    }
    by_pip = [path.parent.stem for path in pc.path(SITE).glob("*/INSTALLER") if path.read_text().strip() == "pip"]
    assert sorted(by_pip) == sorted(f"{pin['name'].replace('-', '_')}-{pin['version']}" for pin in env["pip"])


def test_a_damaged_toolkit(pc):
    dll = next(pc.path(ROOT).rglob("cublas64_*.dll"))
    dll.write_bytes(b"")
    assert pc.repaired(STACK) == [("CUDA 13.0", "complete", "without cublas64_*.dll")]
    assert dll.stat().st_size


def test_a_missing_toolkit(pc):
    for path in pc.path(ROOT).rglob("*.*"):
        if not path.name.startswith("cudnn"):
            path.unlink()
    assert pc.repaired(STACK) == [("CUDA 13.0", "installed", "absent")]
    assert pc.path(rf"{ROOT}\bin\nvcc.exe").exists()


@pytest.mark.parametrize("how", ["changed", "missing"])
def test_cudnn(pc, how):
    original = pc.path(CUDNN).read_bytes()
    if how == "changed":
        pc.write(CUDNN, "junk")
    else:
        pc.path(CUDNN).unlink()
    assert pc.repaired(STACK) == [("cuDNN in CUDA 13.0", "9.18.0", f"cudnn64_9.dll is {how}")]
    assert pc.path(CUDNN).read_bytes() == original


def test_a_shadowed_cudnn(pc):
    stray = r"C:\windows\system32\cudnn64_9.dll"
    pc.write(stray, pc.path(CUDNN).read_bytes())
    assert pc.left_to_a_person(STACK, pc.path(stray).unlink) == [("library cudnn64_9.dll", CUDNN, stray)]


def test_a_variable(pc):
    pc.set_variable("LAB", "2")
    assert pc.repaired(STACK) == [("variable LAB", "1", "2")]
    assert pc.variables()["LAB"][0] == "1"


def test_the_order_of_path(pc):
    ours, other = rf"{ROOT}\bin\x64;{ROOT}\bin", rf"{TOOLKITS}\v12.9\bin"
    rest = "".join(f";{entry}" for entry in pc.variables()["PATH"][0].split(";") if ROOT not in entry)
    pc.set_variable("PATH", f"{other};{ours}{rest}", REG_EXPAND_SZ)
    assert pc.repaired(STACK) == [("variable PATH", f"{ours};{other}{rest}", f"{other};{ours}{rest}")]
    assert pc.variables()["PATH"][0] == f"{ours};{other}{rest}"


def test_a_changed_conda_package(pc):
    record = next(pc.path(META).glob("bzip2-*"))
    older = json.loads(record.read_text()) | {"version": "1.0.6"}
    older |= {key: older[key].replace("1.0.8", "1.0.6") for key in ("fn", "url")}
    record.with_name(record.name.replace("1.0.8", "1.0.6")).write_text(json.dumps(older))
    record.unlink()
    assert pc.repaired(STACK) == [(package("bzip2"), "bzip2=1.0.8", "1.0.6")]
    assert list(pc.path(META).glob("bzip2-*")) == [record]


def test_a_missing_conda_package_that_came_as_a_dependency(pc):
    record = next(pc.path(META).glob("libffi-*"))
    record.unlink()
    assert pc.repaired(STACK) == [(package("libffi"), "libffi", "absent")]
    assert record.exists()


def test_a_changed_pip_package(pc):
    put_wheel_in_place_of(pc, "six", "six-1.16.0")
    assert pc.repaired(STACK) == [(package("six"), "six==1.17.0", "1.16.0")]
    assert '__version__ = "1.17.0"' in pc.path(rf"{SITE}\six.py").read_text()


def test_a_missing_pip_package(pc):
    for path in list(pc.path(SITE).glob("idna*")):
        shutil.rmtree(path)
    assert pc.repaired(STACK) == [(package("idna"), "idna", "absent")]
    assert pc.path(rf"{SITE}\idna\core.py").exists()


def test_l5_the_cpu_build_at_the_wanted_version(pc):
    put_wheel_in_place_of(pc, "torch", "torch-2.11.0")
    assert pc.repaired(STACK) == [(package("torch"), "torch 2.11+cu130", "torch 2.11.0+cpu")]
    assert "2.11.0+cu130" in pc.path(rf"{SITE}\torch\__init__.py").read_text()


def test_a_config_file(pc):
    path = r"C:\users\student\lab.ini"
    pc.write(path, "theirs")
    assert pc.run(stack=STACK, drift=True).ok().found[0].diff.splitlines()[-2:] == ["-theirs", "+ours"]
    assert pc.repaired(STACK) == [(r"file C:\Users\student\lab.ini", sha("ours"), sha("theirs"))]
    assert pc.path(path).read_text() == "ours"


def test_a_new_profile(pc):
    pc.add_profile("newcomer")
    assert pc.repaired(STACK) == [(r"file C:\Users\newcomer\lab.ini", sha("ours"), "absent")]
    assert pc.path(r"C:\Users\newcomer\lab.ini").read_text() == "ours"


@pytest.mark.parametrize(
    ("resource", "folder"),
    [
        ('env "torch"', r"C:\Users\student\.conda\envs\torch"),
        (package("torch"), r"C:\Users\student\AppData\Roaming\Python\Python310\site-packages\torch"),
    ],
)
def test_a_personal_copy_that_takes_precedence(pc, resource, folder):
    pc.path(folder).mkdir(parents=True)
    assert pc.left_to_a_person(STACK, pc.path(folder).rmdir) == [(resource, "the shared copy", folder)]


def test_a_variable_that_takes_precedence(pc):
    def do_as_the_remedy_says():
        pc.run(stack={**STACK, "variables": {"PYTHONPATH": None}}).ok()

    pc.set_variable("PYTHONPATH", r"C:\old")
    assert pc.left_to_a_person(STACK, do_as_the_remedy_says) == [("variable PYTHONPATH", "absent", r"C:\old")]


def test_a_stale_verification(pc):
    pc.set_variable("UNRELATED", "1")
    assert pc.repaired(STACK) == [("verification", "passed up to driver", "stale")]


def test_a_failed_verification(pc):
    pc.faults(gpu="wrong-numbers")
    assert "wrong numbers" in pc.run(stack=STACK, reverify=True).error
    pc.faults(gpu="")
    assert pc.repaired(STACK) == [("verification", "passed up to driver", "failed")]


def test_a_driver_that_someone_upgraded(pc):
    pc.host.configure("driver", version="591.86")
    assert pc.repaired(STACK) == [("driver", "581.80", "591.86")]


def test_l7_a_lowered_driver_names_the_env(pc):
    pc.host.configure("driver", version="537.13")
    assert pc.drift(STACK) == [("driver", "591.86", "537.13")]
    ran = pc.use({"envs": STACK["envs"], "verify": "driver"}).wingpu("drift")
    assert ran.code == 2
    assert '1 host: driver: is 537.13, and env "torch" needs 580 or later' in ran.stdout
    pc.faults(driver="no-reboot")
    assert pc.repaired({**STACK, "driver": "auto"}) == [("driver", "621.01", "537.13")]
    assert "version=621.01" in pc.path(r"C:\sandbox\machine.ini").read_text()


def test_a_reboot_that_windows_wants(pc):
    key = r"SOFTWARE\Microsoft\Windows\CurrentVersion\Component Based Servicing\RebootPending"
    pc.set_variable("x", "", key=key)
    found = pc.left_to_a_person(
        {**STACK, "reboot": "always"}, lambda: pc.python(f"winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, {key!r})")
    )
    assert found == [("reboot", "none due", "due")]
    assert not pc.host.journal("windows", "boot")


def test_a_reboot_that_an_installer_wants(pc):
    pc.path(rf"{ROOT}\bin\nvcc.exe").unlink()
    pc.faults(cuda="reboot-due")
    pc.run(stack=STACK).ok()
    assert pc.repaired({**STACK, "reboot": "always"}) == [("reboot", "none due", "due")]
    assert len(pc.host.journal("windows", "boot")) == 1


def test_with_a_lock_extra_packages_go_if_wingpu_installed_them(pc):
    smaller = {**STACK, "envs": {"torch": ENV}}
    pc.use(smaller).wingpu("lock").ok()
    wapi = next(pc.path(META).glob("libzlib-wapi-*"))
    assert pc.repaired(smaller) == [
        (package("libzlib-wapi"), "absent", " ".join(wapi.stem.split("-")[2:])),
        (package("idna"), "absent", "3.10"),
    ]
    assert not wapi.exists()
    assert not pc.path(rf"{SITE}\idna\core.py").exists()

    for stray, version in ((rf"{META}\stray-1.0-0.json", "1.0 0"), (rf"{SITE}\stray-1.0.egg-info", "1.0")):
        pc.write(stray, "{}")
        assert pc.left_to_a_person(smaller, pc.path(stray).unlink) == [(package("stray"), "absent", version)]
