"""What holds for every kind: one read, one ledger, and one thing's trouble hiding no other."""

import json
import time

import pytest

from operations import conda, config, cuda, cudnn, driver, env, verify
from tests.support.host import ENVS, TOOLKITS, group
from tests.support.memory import programs
from tests.support.memory.host import MemoryPc
from tests.support.memory.state import STATE
from tests.support.plans import cudnn_zip
from wingpu.facts.ledger import LEDGER
from wingpu.facts.snapshot import Snapshot, Unread
from wingpu.facts.windows import WINDOWS
from wingpu.stack import templates
from wingpu.stack.merge import Layer, merge
from wingpu.stack.parse import parse_stack
from wingpu.target import stacks
from wingpu.target.stacks import Stacks

PYTHON, LEDGER_FILE = {"python": "3.10"}, rf"{STATE}\ledger.jsonl"
DLL = rf"{TOOLKITS}\v9.0\bin\cudnn64_7.dll"


def claims(pc):
    return pc.machine().read(LEDGER).claims


def with_cudnn_from_the_project(pc):
    pc.project.write("files/cudnn.zip", cudnn_zip("7.0.4"))
    return {"cuda": "9.0", "cudnn": {"version": "7.0.4", "source": "files/cudnn.zip"}}


@pytest.mark.parametrize("name", ["theano", "pytorch"])
def test_a_converged_host_is_read_in_one_round_trip(pc, name):
    stack = group(name) | {"verify": "driver"}
    if name == "theano":
        stack["envs"]["keras"] |= with_cudnn_from_the_project(pc)
    pc.run(stack=stack).ok()
    for options in ({"drift": True}, {"dry": True}, {}):
        pc.link.batches.clear()
        assert pc.run(stack=stack, **options).ok().found == []
        assert len(pc.link.batches) == 1


def test_a_snapshot_cannot_read_more_and_does_not_follow_the_host(pc):
    machine = pc.machine()
    machine.read(WINDOWS)
    seen = Snapshot(machine.answers)
    machine.forget()
    assert seen.read(WINDOWS).version == "10"
    with pytest.raises(Unread):
        seen.read(LEDGER)


def test_the_guard_of_purity_sees_a_comparison_that_reads_the_disk(pc, monkeypatch, comparisons_are_pure):
    monkeypatch.setattr(env.Variables, "diff", lambda *_: pc.project.folder.joinpath("deploy.py").read_text()[:0])
    pc.run(env.variables, dry=True).ok()
    assert [event for event, _ in comparisons_are_pure] == ["open"]
    comparisons_are_pure.clear()


def test_a_claim_says_whose_it_is_and_which_run_made_it_and_holds_no_value(pc):
    pc.set_variable("API_TOKEN", "old sesame")
    pc.run(lambda: (env.variables(), env.variables({"OWN": "1"})), {"variables": {"API_TOKEN": "sesame"}}).ok()
    token, own = claims(pc)["variable api_token"], claims(pc)["variable own"]
    assert [(claim.scope, claim.owned) for claim in (token, own)] == [("stack", False), ("arguments", True)]
    assert token.run == own.run != ""
    assert pc.disk.text(token.details["backup"]) == "old sesame"
    assert "sesame" not in pc.disk.text(LEDGER_FILE)


def test_a_damaged_line_of_the_ledger_owns_nothing_and_a_newer_ledger_is_refused(pc):
    paths = [r"C:\a", r"C:\b"]
    pc.run(lambda: config.files({path: {"content": "ours"} for path in paths})).ok()
    header, first, second = pc.disk.text(LEDGER_FILE).splitlines()
    pc.write(LEDGER_FILE, "\n".join([header, first[:30], second]))
    assert "a damaged line" in pc.run(drift=True).ok().host.journal.unchecked[0]
    assert "a damaged line" in pc.run(lambda: config.files({path: {"present": False} for path in paths})).ok().said
    assert [pc.disk.is_file(path) for path in paths] == [True, False]
    pc.write(LEDGER_FILE, '{"format": 2}')
    assert "Upgrade wingpu" in pc.run(lambda: env.variables({"NEVER": "1"})).error
    assert pc.state.variable("NEVER") is None


def test_each_record_of_format_1_is_read_as_a_claim_and_then_moves_into_the_ledger(pc):
    placed = {"version": "", "origin": "abc", "files": [{"path": r"C:\x.dll", "sha256": "1", "backup": r"C:\b"}]}
    records = {
        "mxnet-overlay": placed,
        "cudnn-env-my-env": placed,
        "r-data.table": {"origin": "abc"},
        "env-my-env": {"prefix": r"C:\e"},
        "conda-miniconda": {"root": r"C:\Conda"},
        "cuda-8.0": {"owned": True, "components": ["cupti"]},
    }
    for name, record in records.items():
        pc.write(rf"{STATE}\records\{name}.json", json.dumps({"format": 1, **record}))
    before = claims(pc)
    assert sorted(before) == [
        "conda c:\\conda",
        "cuda 8.0",
        "cudnn env my-env",
        "env my-env",
        "mxnet",
        "r package data.table",
    ]
    assert (before["mxnet"].files[0].backup, before["env my-env"].details) == (r"C:\b", {"making": r"C:\e"})
    pc.run(lambda: env.variables({"A": "1"})).ok()
    assert pc.disk.names(rf"{STATE}\records") == []
    assert before.items() <= claims(pc).items()


def test_a_file_that_changes_between_reading_and_writing_is_not_overwritten(pc, monkeypatch):
    answer = pc.link.answer

    def edit_first(request):
        if request.script == "write_file":
            pc.write(r"C:\a", "just saved")
        return answer(request)

    monkeypatch.setattr(pc.link, "answer", edit_first)
    assert "Another program changed it" in pc.run(lambda: config.files({"C:/a": {"content": "ours"}})).error
    assert pc.disk.text(r"C:\a") == "just saved"


def test_someones_new_file_is_not_taken_for_the_one_that_an_interrupted_run_removed(pc, monkeypatch):
    def run(**table):
        return pc.run(lambda: config.files({"C:/a": table}))

    run(content="ours").ok()
    pc.state.faults["power"] = True
    assert run(present=False).error
    pc.write(r"C:\a", "theirs")
    run(content="ours").ok()
    run(present=False).ok()
    assert pc.disk.text(r"C:\a") == "theirs"


def test_an_env_that_is_not_ours_is_a_finding_and_the_rest_is_done_before_the_run_fails(pc):
    pc.run(lambda: conda.installed("miniforge")).ok()
    programs.put_conda_package(pc.disk, rf"{ENVS}\theirs", "python", "3.10.0")
    stack = {"envs": {"theirs": PYTHON, "missing": PYTHON}, "files": {"C:/a": {"content": "x"}}}
    found = pc.run(stack=stack, drift=True).ok().found
    assert [item.resource for item in found] == ['env "theirs"', 'env "missing"', r"file C:\a"]
    assert 'Set "adopt": True' in pc.run(stack=stack, dry=True).error

    theirs = list(pc.disk.walk(rf"{ENVS}\theirs"))
    outcome = pc.run(stack=stack)
    assert (outcome.host.has_failed, outcome.host.journal.verification) == (True, None)
    assert 'Set "adopt": True' in outcome.error
    assert pc.disk.is_file(rf"{ENVS}\missing\python.exe")
    assert (pc.disk.text(r"C:\a"), list(pc.disk.walk(rf"{ENVS}\theirs"))) == ("x", theirs)


def test_an_operation_whose_errors_are_ignored_fails_no_later_one(pc):
    pc.disk.make_folder(r"C:\a")
    outcome = pc.run(lambda: (config.files({"C:/a": {"content": "x"}}, _ignore_errors=True), env.variables({"A": "1"})))
    assert (outcome.host.has_failed, pc.state.variable("A")) == (False, "1")


def test_a_source_that_the_monitoring_machine_lacks_is_checked_against_the_claim_and_said(pc):
    stack = with_cudnn_from_the_project(pc)
    pc.run(stack=stack).ok()
    (pc.project.folder / "files/cudnn.zip").unlink()
    outcome = pc.run(stack=stack, drift=True).ok()
    assert outcome.found == []
    assert "this machine lacks files/cudnn.zip" in outcome.host.journal.unchecked[0]
    pc.write(DLL, "junk")
    assert pc.drift(stack) == [("cuDNN in CUDA 9.0", "7.0.4", "cudnn64_7.dll is changed")]
    assert "is not on the control machine" in pc.run(stack=stack).error


def test_only_a_deep_check_sees_a_change_that_keeps_size_and_time(pc):
    stack = with_cudnn_from_the_project(pc)
    pc.run(stack=stack).ok()
    pc.disk.write(DLL, "7.0.X", keeps_stamp=True)
    assert pc.drift(stack) == []
    assert pc.run(stack=stack, wingpu_deep=True).ok().applied[0].actual == "cudnn64_7.dll is changed"


def test_an_argument_that_only_says_where_takes_the_rest_from_the_stack(pc):
    def deploy():
        conda.installed("miniconda")
        conda.envs(conda="miniconda")
        cuda.toolkit("9.1")
        cudnn.installed(cuda="9.1")

    pc.run(deploy, {"envs": {"e": PYTHON}, **with_cudnn_from_the_project(pc)}).ok()
    assert pc.disk.is_file(r"C:\ProgramData\miniconda3\envs\e\python.exe")
    assert pc.disk.is_file(DLL.replace("9.0", "9.1"))


def test_timeout_ends_the_wait_for_a_job_and_keeps_its_claim(pc, monkeypatch):
    answer = pc.link.answer

    def never_done(request):
        reply = answer(request)
        if request.script == "job_poll" and pc.state.completed["cuda"]:
            later = time.monotonic() + 40
            monkeypatch.setattr(time, "monotonic", lambda: later)
            reply.value["finished"] = False
        return reply

    monkeypatch.setattr(pc.link, "answer", never_done)
    assert "did not finish within its _timeout of 60 s" in pc.run(lambda: cuda.toolkit("9.0", _timeout=60)).error
    assert claims(pc)["cuda 9.0"].owned


def test_a_stack_key_that_no_operation_handles_is_named_with_the_line_to_add(pc):
    stack = {"variables": {"A": "1"}, "files": {"C:/a": {"content": "x"}}, "cuda": "9.0"}
    outcome = pc.run(lambda: (env.variables(), cuda.toolkit("12.9"), verify.working()), stack, dry=True).ok()
    assert sorted(text.rpartition(": ")[2] for text in outcome.host.unhandled) == ["config.files()", "cuda.toolkit()"]
    assert pc.run(stack=stack, dry=True).ok().host.unhandled == []
    assert pc.run(lambda: env.variables({"B": "1"}), stack, dry=True).ok().host.unhandled == []


def test_hosts_with_a_variable_of_their_own_share_the_work_on_templates_and_the_plan(tmp_path, monkeypatch):
    work = []
    monkeypatch.setattr(stacks, "render", lambda *arguments: work.append("render") or templates.render(*arguments))
    monkeypatch.setattr(
        stacks, "resolve", lambda *arguments, real=stacks.resolve: work.append("plan") or real(*arguments)
    )
    files = {f"C:/{number}": {"template": "keras.json.j2", "values": {"backend": number}} for number in range(5)}
    shared, checker = Layer("lab", 1, parse_stack({"files": files}, "lab")), Stacks(tmp_path)
    for seat in range(60):
        checked = checker.check(merge([shared, Layer("own", 2, parse_stack({"variables": {"SEAT": seat}}, ""))]), "")
        assert checked.plan(None).variables["SEAT"].value == str(seat)
        assert str(json.loads(checked.contents["C:\\3"])["backend"]) == "3"
    assert work == ["render"] * 5 + ["plan"]


def test_a_toolkit_whose_installer_did_nothing_is_not_ours_when_someone_installs_it(pc):
    pc.state.faults["cuda"] = "nothing"
    assert "exit code 0, but did not install" in pc.run(lambda: cuda.toolkit("9.0")).error
    pc.write(rf"{TOOLKITS}\v9.0\bin\nvcc.exe", "installed by hand since")
    assert "wingpu did not install it" in pc.run(lambda: cuda.toolkit("9.0", present=False)).ok().said


def test_a_failed_change_of_python_puts_the_earlier_env_back(pc):
    pc.run(stack={"envs": {"e": {**PYTHON, "pip": ["six"]}}}).ok()
    before = {path: pc.disk.read(path) for path in pc.disk.walk(ENVS)}
    for broken in ({"packages": ["nosuch"]}, {"pip": ["six", "nosuch"]}):
        outcome = pc.run(conda.envs, {"envs": {"e": {"python": "3.11", "pip": ["six"], **broken}}})
        assert "failed with exit code 1" in outcome.error
        assert {path: pc.disk.read(path) for path in pc.disk.walk(ENVS)} == before
        assert pc.drift({"envs": {"e": {**PYTHON, "pip": ["six"]}}}) == []


def test_a_failed_verification_is_drift_and_runs_again(pc):
    stack = {"driver": "auto"}
    pc.state.faults["gpu"] = "wrong-numbers"
    assert "wrong numbers" in pc.run(stack=stack).error
    pc.state.faults.clear()
    assert pc.repaired(stack) == [("verification", "passed up to driver", "failed")]
    assert "Verifying" not in pc.run(stack=stack).ok().said
    assert "Verifying" in pc.run(stack=stack, reverify=True).ok().said


def test_a_lowered_driver_names_the_env(tmp_path):
    pc = MemoryPc(tmp_path, gpus=("RTX 5090",), driver="581.80")
    stack = {"envs": {"torch": {**PYTHON, "frameworks": {"torch": "2.11"}}}}
    pc.run(stack=stack).ok()
    pc.state.driver = "537.13"
    assert (
        str(pc.run(stack=stack, drift=True).ok().found[-1]) == 'driver: is 537.13, and env "torch" needs 580 or later'
    )
    assert pc.drift({**stack, "cuda": "13.0", "driver": "537.13"}) == [("driver", "581.80", "537.13")]
    assert pc.repaired({**stack, "driver": "auto", "reboot": "always"})[0] == ("driver", "621.01", "537.13")


def test_a_driver_is_not_changed_under_people_or_jobs(pc):
    for key, value, reason in (("logged_on", ["bob"], "bob is logged on"), ("gpu_jobs", [r"D:\a.exe"], "uses a GPU")):
        setattr(pc.state, key, value)
        assert reason in pc.run(stack={"driver": "582.53"}).error
    assert pc.state.completed["driver"] == 0
    pc.run(stack={"driver": "582.53", "reboot": "always"}).ok()
    assert pc.state.driver == "582.53"


def test_a_card_with_no_driver_is_provisioned_through_a_reboot_and_a_rerun(tmp_path):
    pc, stack = MemoryPc(tmp_path, {"verify": "driver"}, gpus=("GT 735M",), driver=None), {"cuda": "9.0"}
    assert "has no driver" in pc.run(verify.working, stack).error
    assert "waits for a reboot" in pc.run(stack=stack).error
    assert pc.run(driver.installed, stack).ok().found == []
    pc.state.boot()
    assert "Verified: driver" in pc.run(stack=stack).ok().said
    assert (pc.state.driver, pc.state.completed["driver"]) == ("425.31", 1)
    assert "end at 426" in pc.run(lambda: driver.installed("581.80")).error


@pytest.mark.parametrize(
    ("machine", "package"),
    [
        ({"gpus": ("T4",), "server": "2022"}, "596.36-data-center"),
        ({"gpus": ("RTX A1000",)}, "610.88-quadro"),
        ({"gpus": ("GTX 660",), "windows": "7"}, "474.11-desktop-win8-win7"),
    ],
)
def test_a_card_with_no_driver_gets_the_package_of_its_product_line(tmp_path, machine, package):
    pc = MemoryPc(tmp_path, driver=None, **machine)
    said = pc.run(stack={"driver": "auto", "reboot": "always"}).ok().said
    assert f"on driver {package[:6]}" in said
    assert [path for path in pc.state.fetched if package in path] == pc.state.fetched != []


def test_an_env_that_lacks_only_the_end_of_its_claim_is_not_made_anew_over_someones_package(pc):
    pc.run(stack={"envs": {"e": PYTHON}}).ok()
    making = {"key": "env e", "owned": True, "details": {"making": rf"{ENVS}\e"}}
    pc.write(LEDGER_FILE, f"{pc.disk.text(LEDGER_FILE)}{json.dumps(making)}\n")
    programs.put_distribution(pc.disk, rf"{ENVS}\e", "theirs", "1")
    assert "would lose theirs" in pc.run(stack={"envs": {"e": {"python": "3.11"}}}).error
    pc.run(stack={"envs": {"e": PYTHON}}).ok()
    assert (pc.state.completed["conda create"], claims(pc)["env e"].details) == (1, {})


def test_what_replaced_something_stays_if_the_backup_has_gone(pc):
    stack = {**with_cudnn_from_the_project(pc), "files": {"C:/a": {"content": "ours"}}}
    removal = {"cuda": "9.0", "cudnn": {"present": False}, "files": {"C:/a": {"present": False}}}
    for path in (DLL, r"C:\a"):
        pc.write(path, "theirs")
    pc.run(stack=stack).ok()
    assert [step.after for step in pc.run(stack=removal, dry=True).ok().found] == ["what was there before wingpu"] * 2
    pc.disk.remove(rf"{STATE}\backups")
    assert pc.run(stack=removal).ok().said.count("the backup of what it replaced has gone") == 2
    assert (pc.disk.text(DLL), pc.disk.text(r"C:\a")) == ("7.0.4", "ours")


def test_a_file_that_cannot_be_written_keeps_no_other_from_being_written(pc):
    for path in (r"C:\plain", r"C:\held"):
        pc.write(path, "theirs")
    pc.disk.held.add(r"c:\held")
    error = pc.run(stack={"files": {f"C:/{name}": {"content": "x"} for name in ("plain/a", "held", "z")}}).error
    assert (r"C:\plain is a file, not a folder" in error, r"C:\held: is out of reach" in error) == (True, True)
    assert pc.disk.text(r"C:\z") == "x"


@pytest.mark.parametrize("dry", [True, False])
def test_a_prerequisite_that_no_operation_brings_stops_the_run_before_its_first_change(pc, dry):
    stack = {"variables": {"A": "1"}, "envs": {"e": PYTHON}, **with_cudnn_from_the_project(pc)}

    def deploy():
        env.variables()
        conda.installed()
        cudnn.installed()
        conda.envs(conda="miniconda")

    error = pc.run(deploy, stack, dry=dry).error
    assert r"The host has no conda in C:\ProgramData\miniconda3, and no earlier operation installs it" in error
    assert ("The host has no CUDA 9.0" in error, pc.state.variable("A")) == (True, None)
    outcome = pc.run(lambda: (env.variables(), cuda.toolkit(_if=lambda: True), cudnn.installed()), stack, dry=dry).ok()
    assert not dry or "whether the _if will hold" in outcome.host.journal.unchecked[0]


def test_operations_that_undo_each_other_are_named(pc):
    pc.set_variable("Q", "2")
    said = pc.run(lambda: (env.variables({"Q": "1"}), env.variables({"Q": "2"}))).ok().said
    assert "variable Q is back as it was" in said
