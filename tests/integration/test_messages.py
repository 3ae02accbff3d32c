"""Whole commands on hosts in memory: files as Windows saves them, and failures that end with their cause."""

import hashlib
import re
import shutil
import signal
import subprocess
import threading

import pytest
import requests

from tests.support.host import ENVS
from tests.support.mirror import Mirror
from tests.support.ports import free_port
from tests.support.project import REPOSITORY
from wingpu.sandbox import cache

PLAIN = {"variables": {"ROOM": "Büro"}, "verify": {}}


@pytest.fixture
def pc(new_memory_pc):
    return new_memory_pc(gpus=("RTX 5090",), driver="591.86")


def save_again(project, encoding, *names):
    for name in names:
        text = (project.folder / name).read_text()
        project.write(name, f"# Büro\n{text}".replace("\n", "\r\n").encode(encoding))


def every_command(project):
    return [
        project.deploy(),
        *(project.wingpu(command) for command in ("drift", "doctor", "plan", "survey", "history")),
        project.run("wingpu", "plan", "group_data/lab.py", "--gpu", "RTX 5090"),
    ]


def with_a_group_file(pc):
    pc.project.inventory(lab={"pc": pc.connection})
    pc.project.write("group_data/lab.py", f"stack = {PLAIN!r}")
    return pc.project


def every_format(project):
    table = project.wingpu("drift", "--junit", "a.xml", "--html", "a.html")
    files = [(project.folder / name).read_text() for name in ("a.xml", "a.html")]
    return table.code, [table.stdout, project.wingpu("drift", "--json").stdout, *files]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_m1_every_command_reads_files_with_a_bom(pc, encoding):
    project = with_a_group_file(pc)
    shutil.copy(REPOSITORY / "config.py", project.folder)
    save_again(project, encoding, "inventory.py", "group_data/lab.py", "deploy.py")
    assert [ran.text for ran in every_command(project) if ran.code or "byte order mark" in ran.text] == []
    assert pc.state.variables["ROOM"][1] == "Büro"


def test_m1_a_project_without_config_py_is_told_what_its_inventory_needs(pc):
    project = with_a_group_file(pc)
    save_again(project, "utf-8-sig", "group_data/lab.py", "deploy.py")
    project.deploy().ok()
    save_again(project, "utf-8-sig", "inventory.py")
    assert "import wingpu.config" in project.wingpu("drift").ok().stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("# Büro\nstack = {}".encode("cp1252"), "lab.py is not UTF-8"),
        (b'winrm_password = "sesame\\Users"', "lab.py, line 1: SyntaxError"),
        (b"\nwinrm_password = sesame2", "lab.py, line 2: NameError: a word there is not defined. Put text in quotes"),
        (b"winrm_password = 2026(sesame)", "lab.py, line 1: NameError"),
        (b"winrm_password = open.sesame", "lab.py, line 1: AttributeError"),
        (b"winrm_password = 'sesame'; stack = {'prune': true}", "Write True."),
        (b"winrm_password = 'sesame' + {}['room']", "lab.py, line 1: KeyError: 'room'"),
    ],
)
def test_m1_every_command_names_what_is_wrong_with_a_group_file(pc, data, cause):
    project = with_a_group_file(pc)
    project.write("group_data/lab.py", data)
    assert {(ran.code, cause in ran.stderr, "sesame" in ran.text) for ran in every_command(project)} == {
        (1, True, False)
    }


@pytest.mark.parametrize("config", ["", "import wingpu.config"])
def test_debug_shows_no_secret_of_a_group_file(pc, config):
    project = with_a_group_file(pc)
    project.write("config.py", config)
    stack = {"variables": {"HF_TOKEN": "sesame-one"}, "verify": {}}
    project.write("group_data/lab.py", f"stack = {stack!r}")
    project.write("group_data/all.py", "winrm_password = 'sesame-two'")
    project.inventory(lab={"pc": pc.connection})
    ran = project.deploy("--dry", "--debug")
    assert ("Looking for group data" in ran.text, "sesame" in ran.text) == (True, False)


def test_m1_a_config_py_with_a_bom_is_named(pc):
    project = with_a_group_file(pc)
    project.write("config.py", "import wingpu.config".encode("utf-8-sig"))
    ran = project.wingpu("doctor")
    assert (ran.code, "config.py starts with a byte order mark" in ran.stderr) == (1, True)


def test_every_command_warns_of_a_stack_that_replaces_another(pc):
    project = with_a_group_file(pc)
    project.write("group_data/lab.py", f"stack = {{'cuda': '13.0'}}\nstack = {PLAIN!r}")
    assert {ran.ok().stderr.count('lines 1 and 2 set "stack" twice') for ran in every_command(project)} == {1}


@pytest.mark.parametrize("shared", ["", "stack = {'reboot': 'if-idle', 'verify': 'import'}"])
def test_m3_a_host_in_a_misspelt_group_is_said_to_have_no_stack(pc, shared):
    project = pc.project
    project.inventory(room_b={"well": pc.connection}, rom_b={"pc": pc.connection})
    project.write("group_data/all.py", shared)
    project.write("group_data/room_b.py", f"stack = {PLAIN!r}")
    deployed = project.deploy("-y", "--limit", "pc").ok().stderr.partition("--> Summary:")[2]
    texts = [deployed, *every_format(project)[1], *(project.wingpu(name).stdout for name in ("plan", "doctor"))]
    assert [text for text in texts if not re.search(r"has no stack.*rom_b.*Did you mean.*room_b", text)] == []
    assert "; verified" not in deployed
    assert "no stack" not in project.wingpu("drift", "--limit", "well").text


def test_a_host_in_a_misspelt_group_that_has_a_shared_stack_is_named_and_not_pruned(pc):
    project = pc.project
    project.write("group_data/all.py", "stack = {'variables': {'SHARED': '1'}}")
    project.write("group_data/room_b.py", f"stack = {PLAIN!r}")
    project.inventory(room_b={"pc": pc.connection})
    project.deploy().ok()
    project.inventory(room_b={"well": pc.connection}, rom_b={"pc": pc.connection})
    pruning = project.deploy("-y", "--limit", "pc", "--data", "prune=true")
    assert (pruning.code, pc.state.variable("ROOM")) == (1, "Büro")
    runs = [pruning, *(project.wingpu(name, "--limit", "pc") for name in ("plan", "doctor", "drift", "lock"))]
    assert [ran.text for ran in runs if 'Did you mean "room_b"?' not in ran.text] == []
    project.write("group_data/rom_b.py", "")
    project.deploy("-y", "--limit", "pc", "--data", "prune=true").ok()
    assert pc.state.variable("ROOM") is None


def test_a_host_in_no_group_with_a_file_is_not_pruned(pc):
    project = pc.project
    project.write("group_data/all.py", "stack = {'variables': {'SHARED': '1'}}")
    project.write("group_data/room_b.py", f"stack = {PLAIN!r}")
    project.inventory(room_b={"pc": pc.connection})
    project.deploy().ok()
    project.inventory(room_b={"well": pc.connection}, annex={"pc": pc.connection})
    ran = project.deploy("-y", "--limit", "pc", "--data", "prune=true")
    assert (ran.code, "None of its groups has a file" in ran.text, pc.state.variable("ROOM")) == (1, True, "Büro")
    project.write("group_data/annex.py", "")
    project.deploy("-y", "--limit", "pc", "--data", "prune=true").ok()
    assert pc.state.variable("ROOM") is None


def test_each_copy_of_a_wheel_in_a_mirror_is_repaired(pc):
    project = pc.use({"envs": {"e": {"python": "3.10", "frameworks": {"torch": "2.11"}, "pip": ["six"]}}})
    project.wingpu("mirror", "copy").ok()
    whole = {path: path.read_bytes() for path in project.folder.glob("copy/pip/*/six-*")}
    for path, data in whole.items():
        path.write_bytes(b"junk" + data[4:])
    project.wingpu("mirror", "copy").ok()
    assert [path.read_bytes() == data for path, data in whole.items()] == [True, True]


def test_a_mistake_on_pyinfras_command_line_is_named_plainly(pc):
    ran = pc.use(PLAIN).deploy("-y", "--limit", "nobody")
    assert (ran.code, "pyinfra error: No host matches --limit" in ran.stderr) == (1, True)
    said = pc.project.deploy("-y", "--data", "reverfy=true", "--data", "room=12", "--data", "prune=false").ok().stderr
    assert re.findall(r"--data (\w+)\. Did you mean (\S+)\?", said) == [("reverfy", '"reverify"')]


def test_survey_takes_no_folder_of_kept_files_for_an_env(pc):
    pc.run(stack={"envs": {"e": {"python": "3.10"}}}).ok()
    pc.write(rf"{ENVS}\old.wingpu-kept\thesis.ipynb", "mine")
    assert pc.use().wingpu("survey", "--json").ok().json["hosts"][0]["envs"] == [rf"{ENVS}\e"]


def test_a_locked_file_that_the_index_lacks_is_named_with_a_remedy_that_works(pc):
    project = pc.use({"envs": {"e": {"python": "3.10", "pip": ["idna"]}}})
    project.wingpu("lock").ok()
    project.write("wingpu.lock", (project.folder / "wingpu.lock").read_text().replace("idna-3.10-py3", "idna-3.10-py2"))
    ran = project.wingpu("mirror", "copy")
    assert (ran.code, "idna-3.10-py2" in ran.stderr, "`wingpu lock --upgrade`" in ran.stderr) == (1, True, True)
    project.wingpu("lock", "--upgrade").ok()
    project.wingpu("mirror", "copy").ok()


def test_m7_ctrl_c_ends_a_drift_check_in_one_line(pc):
    asked, released, answer = threading.Event(), threading.Event(), pc.server.shells.answer
    pc.server.shells.answer = lambda request: (asked.set(), released.wait(30), answer(request))[-1]
    # A shell's background job ignores Ctrl-C, and passes that on. A handler is not passed on.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pc.use(PLAIN).start("wingpu", "drift", "inventory.py", stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, earlier)
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        released.set()
        assert (process.stderr.read().strip(), process.wait()) == ("Interrupted.", 1)


def test_m7_a_damaged_file_in_a_mirror_is_fetched_again_or_named(pc):
    project = pc.use({"envs": {"e": {"python": "3.10"}}})
    project.wingpu("mirror", "copy").ok()
    package = next(project.folder.glob("copy/conda/*/win-64/python-3.10*"))
    whole = package.read_bytes()
    package.write_bytes(whole[:1000])
    project.wingpu("mirror", "copy").ok()
    assert package.read_bytes() == whole
    package.with_name("older-1.0-0.conda").write_bytes(b"<html>Sign in</html>")
    ran = project.wingpu("mirror", "copy")
    assert (ran.code, "older-1.0-0.conda" in ran.stderr) == (1, True)


@pytest.mark.parametrize("flag", ["-y", "--dry"])
def test_m8_a_deploy_file_that_raises_has_not_run(pc, flag):
    project = pc.use(PLAIN)
    project.write("deploy.py", "from operations import driver\ndriver.installed()\nraise KeyError('room')")
    with project.start("pyinfra", "inventory.py", "deploy.py", flag, stderr=subprocess.PIPE) as process:
        text = process.stderr.read()
    assert "pc: not run\n      deploy.py failed with KeyError: 'room'" in text.partition("--> Summary:")[2]
    assert ("no changes" in text, "Nothing would change" in text, process.returncode) == (False, False, 1)


def test_m9_every_format_names_whose_copy_it_is_and_what_was_not_checked(pc):
    project = pc.use({"envs": {"e": {"python": "3.10"}}, "verify": {}})
    pc.write(r"C:\Users\student\.conda\envs\e\python.exe", "")
    deploy = (project.folder / "deploy.py").read_text()
    project.write("deploy.py", f"{deploy}\nfrom pyinfra.operations import server\nserver.shell('ls', name='Tidy up')")
    code, texts = every_format(project)
    assert (code, [("student" in text, "Tidy up" in text) for text in texts]) == (2, [(True, True)] * 4)


def test_m9_drift_during_a_deploy_names_who_runs_it(pc):
    project = pc.use({"envs": {"e": {"python": "3.10"}}, "verify": {}})
    pc.disk.make_folder(rf"{ENVS}\e")
    pc.state.lock = {"token": "1", "user": "alice", "controller": "desk.example.org", "process": 1}
    code, texts = every_format(project)
    assert (code, ["alice on desk.example.org is changing this host" in text for text in texts]) == (3, [True] * 4)


def test_m10_a_mirror_that_lacks_a_file_does_not_send_us_to_its_origin(pc, tmp_path):
    cache.link_tree(pc.mirror.folder / "files", tmp_path / "origin/files")
    (tmp_path / "empty").mkdir()
    origin, empty = Mirror(tmp_path / "origin"), Mirror(tmp_path / "empty")
    source = {"source": f"{origin.url}/files/cuda_13.0.2_windows.exe", "allow_unverified": True}
    project = pc.use({"mirror": empty.url, "files": {r"C:\Data\a.exe": source}})
    try:
        ran = project.wingpu("mirror", "copy")
        assert (ran.code, "answered 404" in ran.stderr, "--upstream" in ran.stderr) == (1, True, True)
        assert origin.requests == []
        project.wingpu("mirror", "copy", "--upstream").ok()
        assert len(origin.requests) == 1
    finally:
        origin.stop()
        empty.stop()


def test_lock_and_mirror_tell_a_stopped_mirror_from_one_that_lacks_a_package(pc, dead):
    envs = {"e": {"python": "3.10", "pip": ["nosuch"]}}
    for said in (
        pc.use({"mirror": dead, "envs": envs}).wingpu("lock").stderr,
        pc.use({"mirror": dead, "cuda": "13.0"}).wingpu("mirror", "copy").stderr,
    ):
        assert said.splitlines()[-1].startswith("The stack's mirror gave no answer. Start the mirror"), said
        assert "Check the" not in said
    said = pc.use({"envs": envs}).wingpu("lock").stderr
    assert said.index("add --upstream") < said.index("Loosen or correct"), said
    channel = {"e": {"python": "3.10", "channels": [f"{dead}/ours"]}}
    said = pc.use({"mirror": None, "envs": channel}).wingpu("lock").stderr
    assert said.splitlines()[-1] == "Check the channel and the network.", said


def test_the_history_shows_where_it_cut_a_long_value(pc):
    pc.run(stack={"variables": {"FITS": "a" * 300, "LONG": "b" * 301}}).ok()
    said = pc.use().wingpu("history", "--json").ok().stdout
    assert (f'"{"a" * 300}"' in said, f'"{"b" * 297}..."' in said) == (True, True), said


def test_a_stale_lock_a_wrong_folder_and_hosts_that_are_off_are_named(pc):
    env = {"python": "3.10"}
    pc.use({"envs": {"e": env}}).wingpu("lock").ok()
    assert "no longer fits" not in pc.project.wingpu("mirror", "copy").ok().stderr
    ran = pc.use({"envs": {"e": {**env, "pip": ["six"]}}}).wingpu("mirror", "copy")
    assert 'wingpu.lock no longer fits env "e"' in ran.ok().stderr

    parent = Mirror(pc.project.folder)
    said = pc.use({"mirror": parent.url, "envs": {"e": env}}).wingpu("doctor").stdout
    parent.stop()
    assert (said.count("Check that it serves the folder"), said.count("/conda/conda-forge/")) == (1, 1)
    assert "add --offline" in pc.use({"envs": {"e": env}}, winrm_port=free_port()).wingpu("lock").stderr


def test_a_locked_package_that_the_mirror_lacks_is_not_called_misspelt(pc):
    env = {"python": "3.10", "pip": ["idna"]}
    pc.use({"envs": {"e": env}}).wingpu("lock").ok()
    pc.project.wingpu("mirror", "copy").ok()
    shutil.rmtree(pc.project.folder / "copy/pip")
    next(pc.project.folder.glob("copy/conda/*/win-64/python-3.10*")).unlink()
    mirror = Mirror(pc.project.folder / "copy")
    lacking = pc.use({"mirror": mirror.url, "envs": {"e": env}}).wingpu("doctor")
    stale = pc.use({"mirror": mirror.url, "envs": {"e": {**env, "pip": ["six"]}}}).wingpu("doctor")
    mirror.stop()
    assert (lacking.code, "which the mirror does not have" in lacking.text) == (2, True), lacking.text
    assert "the mirror that you meant" in lacking.text
    assert ("Correct its name" in lacking.text, '"channels"' in lacking.text) == (False, False)
    assert "add --upstream, and then run `wingpu mirror`" in stale.text


def test_a_file_that_cannot_be_downloaded_is_taken_once_it_was_copied_where_the_message_says(pc):
    source = {"source": f"http://127.0.0.1:{free_port()}/a.bin", "sha256": hashlib.sha256(b"data").hexdigest()}
    project = pc.use({"mirror": None, "files": {r"C:\Data\a.bin": source}})
    said = project.wingpu("mirror", "copy").stderr
    folder = said.partition("Or copy the file to ")[2].partition(" by hand")[0]
    project.write(f"{folder}/a.bin", b"other data")
    assert project.wingpu("mirror", "copy").code == 1
    project.write(f"{folder}/a.bin", b"data")
    said = project.wingpu("mirror", "copy").ok().stderr
    assert ("Fetching" in said, "copy holds the file for 1 host." in said) == (False, True), said


def test_serving_a_folder_that_is_missing_or_no_mirror_says_so(pc):
    arguments = ["mirror", "inventory.py", "copy", "--no-fetch", "--serve", f"127.0.0.1:{free_port()}"]
    ran = pc.use().run("wingpu", *arguments)
    assert (ran.code != 0, "There is no folder copy" in ran.stderr) == (True, True)
    pc.project.write("copy/notes.txt", "")
    with pc.project.start("wingpu", *arguments, stderr=subprocess.PIPE) as process:
        try:
            assert "copy has no folder named files, conda or pip" in process.stderr.readline()
        finally:
            process.kill()


def test_the_command_serves_a_mirror_whole_and_from_any_point(pc):
    data, address = bytes(range(256)) * 20_000, f"127.0.0.1:{free_port()}"
    pc.use().write("copy/files/a.exe", data)
    arguments = ["mirror", "inventory.py", "copy", "--no-fetch", "--serve", address]
    with pc.project.start("wingpu", *arguments, stderr=subprocess.PIPE) as process:
        try:
            assert "Serving copy" in process.stderr.readline()
            url = f"http://{address}/files/a.exe"
            requests.get(url, stream=True, timeout=30).close()
            assert requests.get(url, timeout=30).content == data
            assert requests.get(url, timeout=30, headers={"Range": "bytes=7-"}).content == data[7:]
        finally:
            process.kill()
        assert process.stderr.read() == ""


def test_a_wrong_list_of_hosts_gives_pyinfra_no_traceback(pc):
    pc.project.write("hosts.csv", "name;group\npc;Hörsaal".encode("cp1252"))
    pc.project.write("inventory.py", "import wingpu\nglobals().update(wingpu.hosts_from_csv('hosts.csv'))")
    assert 'save it as "CSV UTF-8"' in pc.project.deploy().stderr


def test_a_stack_that_names_nothing_says_that_left_overs_were_not_looked_for(pc):
    pc.use(PLAIN).deploy().ok()
    project = pc.use({"verify": {}})
    for ran in (project.wingpu("drift"), project.deploy("-y", "--data", "prune=true")):
        assert 'add "envs": {} to it' in ran.ok().text
    pc.use({"verify": {}, "envs": {}}).deploy("-y", "--data", "prune=true").ok()
    assert "ROOM" not in pc.state.variables
