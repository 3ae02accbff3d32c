"""The four levels of verification: driver, libraries, import and gpu."""

import ntpath
from dataclasses import dataclass, field
from typing import Any, get_args

from packaging.requirements import Requirement

from wingpu import versions
from wingpu.catalog.envs import requirement_of
from wingpu.catalog.plan import CudnnPlan, EnvPlan, FrameworkPlan
from wingpu.converge import cudnn as cudnn_files
from wingpu.converge import mxnet
from wingpu.converge.activation import Activation, activation_of, conda_path, machine_path
from wingpu.converge.packages import satisfies
from wingpu.converge.placing import Placed
from wingpu.converge.target import Target, broken_driver_text
from wingpu.facts import CudaToolkits, Gpus, Windows
from wingpu.facts.files import Listing
from wingpu.facts.records import read_record
from wingpu.probes import cuda_errors, runner
from wingpu.probes.diagnosis import Diagnosis, version_text
from wingpu.remote.machine import Machine
from wingpu.stack.models import Level

LEVELS: tuple[Level, ...] = get_args(Level)
NO_DEVICE = 100


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed: list[Level] = field(default_factory=list)

    def fail(self, headline: str, *lines: str | None) -> None:
        self.failures.append("\n  ".join(filter(None, [headline, *lines])))


class Verification:
    def __init__(self, machine: Machine, target: Target, level: Level) -> None:
        self.machine, self.target, self.plan = machine, target, target.plan
        self.levels = LEVELS[: LEVELS.index(level) + 1]
        self.outcome = Outcome()
        self.envs = [env for env in self.plan.envs if env.present]
        self.devices = 0

    def run(self) -> Outcome:
        outcome = self.outcome
        for env in self.envs:
            self.target.require_trust(self.machine, env)
        self._driver()
        if outcome.failures:
            return outcome
        outcome.passed += ["driver"] if self.devices else []
        if "libraries" in self.levels:
            self._libraries()
            outcome.passed += [] if outcome.failures else ["libraries"]
        # An import is tried even so: its failure names the file that needs the library.
        if "import" in self.levels and self._frameworks() and not outcome.failures:
            outcome.passed += self.levels[2:]
        return outcome

    def _driver(self) -> None:
        gpus, windows, fail = Gpus.read(self.machine), Windows.read(self.machine), self.outcome.fail
        if "driver" in windows.reboot_notes:
            return fail(
                f"Driver {windows.reboot_notes['driver']} waits for a reboot, so nothing was verified.",
                "Restart the host, and run again.",
            )
        if gpus.status == "no card":
            return fail("This host has no NVIDIA card.", "Check that it is seated and powered.")
        if gpus.status == "no driver":
            return fail(f"The {gpus.cards[0].name} has no driver.", "Run driver.installed, as deploy.py does.")
        if gpus.status == "broken driver":
            return fail(broken_driver_text(gpus.problem))
        run = runner.native(self.machine, driver=True)
        if not run.findings:
            return fail(f"The driver probe {run.ending}")
        driver, *devices = run.findings
        if driver.get("missing"):
            return fail(
                f"nvidia-smi reports driver {gpus.driver}, but nvcuda.dll, the driver's CUDA library, does not load.",
                "Reinstall the driver from NVIDIA's own installer; those from Windows Update can lack CUDA.",
            )
        if (driver.get("code") == NO_DEVICE or ("code" not in driver and not devices)) and versions.compare(
            windows.version, "10"
        ) < 0:
            text = (
                f"Windows {windows.version} hides the GPU from a remote logon, which says nothing against the stack. "
                f"To test it, start {runner.leave_for_desktop(self.machine, self.target)} from the host's desktop."
            )
            if "gpu" in self.levels or self.levels == ("driver",):
                return fail(text, 'To accept that, set "verify": {"level": "import"} for this host.')
            return self.outcome.notes.append(text)
        if "code" in driver or not devices:
            return fail(f"The driver cannot start CUDA. {cuda_errors.explain_code(driver.get('code', NO_DEVICE))}")
        if len(devices) < len(gpus.cards):
            fail(
                f"CUDA sees {len(devices)} of the {len(gpus.cards)} GPUs.",
                "Check CUDA_VISIBLE_DEVICES, and the cards in Device Manager.",
            )
        for number, device in enumerate(devices):
            name = f"GPU {number} ({device.get('name', 'unnamed')})"
            if "code" in device:
                fail(f"{name} failed in {device['call']}.", cuda_errors.explain_code(device["code"]))
            elif device["wrong"]:
                fail(
                    f"{name} returned wrong numbers: {device['wrong']} of {device['count']}.",
                    "Undo any overclocking, check its cooling and power, and else replace it.",
                )
            else:
                self.outcome.notes.append(f"{name} runs a kernel, on driver {gpus.driver}")
        self.devices = len(devices)
        return None

    def _libraries(self) -> None:
        for env in self.envs:
            activation = activation_of(self.machine, self.target, env)
            expected = self._expected(env.cuda, self.plan.cudnn_of(env)) if env.cuda else {}
            if expected:
                run = runner.python(self.machine, self.target, activation, ["libraries", *expected])
                self._judge_libraries(f'env "{env.name}"', run, expected, self._diagnosis(env, activation))
        if cuda := self.plan.default_cuda:
            # Where an env has loaded them already, only a stack that names the machine's own asks for more.
            stack = self.target.checked.stack
            if stack.cuda or stack.cudnn or not any(env.cuda == cuda for env in self.envs):
                cudnn = next((c for c in self.plan.cudnns if c.present and c.cuda == cuda and not c.env), None)
                expected = self._expected(cuda, cudnn)
                run = runner.native(self.machine, libraries=list(expected))
                self._judge_libraries("the machine", run, expected, self._diagnosis(None, None))

    def _expected(self, cuda: str, cudnn: CudnnPlan | None) -> dict[str, str | None]:
        """Each DLL to load, with the version that it should report."""
        toolkit = CudaToolkits.read(self.machine).get(cuda)
        runtimes = toolkit.find("cudart64_*.dll") if toolkit else []
        expected: dict[str, str | None] = {
            ntpath.basename(runtimes[0]) if runtimes else f"cudart64_{cuda.replace('.', '')}.dll": cuda
        }
        if cudnn:
            expected[cudnn_files.main_dll(cudnn)] = cudnn.version
            # cuDNN 8 and 9 load their other parts only when a convolution runs.
            placed = read_record(self.machine, cudnn_files.record_name(cudnn), Placed) or Placed()
            parts = [ntpath.basename(file.path).lower() for file in placed.files if file.path.lower().endswith(".dll")]
            expected |= {name: None for name in parts if name not in expected}
        return expected

    def _judge_libraries(
        self, who: str, run: runner.Run, expected: dict[str, str | None], diagnosis: Diagnosis
    ) -> None:
        found = {finding["name"]: finding for finding in run.of("libraries")}
        for dll, wanted in expected.items():
            library = found.get(dll)
            if library is None:
                return self.outcome.fail(f"{who} cannot load {dll}: the probe {run.ending}")
            if "code" in library:
                return self.outcome.fail(
                    f"{who} cannot load {dll} (Windows error {library['code']})", *diagnosis.of_name(dll)
                )
            if "cuda_error" in library:
                return self.outcome.fail(f"{who} cannot start {dll}.", cuda_errors.explain_code(library["cuda_error"]))
            if wanted is None:
                continue
            actual = version_text(dll, library["version"]) if "version" in library else "no version"
            if not versions.matches(actual, wanted):
                copies = diagnosis.copies(dll)
                remedy = (
                    "Take the first away, or off the path; wingpu deletes none."
                    if len(copies) > 1
                    else "The file is not what its name says. Check the source that it came from."
                )
                self.outcome.fail(
                    f"{who} loads {library['path']}, which reports {actual}, and the plan needs {wanted}.",
                    *diagnosis.list_copies(copies),
                    remedy,
                )
            else:
                self.outcome.notes.append(f"{who} loads {library['path']} ({actual})")
        return None

    def _frameworks(self) -> bool:
        """Whether there was any to try."""
        on_gpu = "gpu" in self.levels
        devices = [str(number) for number in range(self.devices)] if on_gpu else ["0"]
        options = ["--level", self.levels[-1], *(["--benchmark"] if self.plan.verify.benchmark else [])]
        tried = False
        for env in self.envs:
            activation = activation_of(self.machine, self.target, env)
            for framework in env.frameworks:
                tried = True
                for device in devices:
                    run = runner.python(
                        self.machine, self.target, activation, [framework.name, *options, "--device", device]
                    )
                    if not self._judge(
                        f'env "{env.name}"',
                        framework.name,
                        framework,
                        run,
                        device if on_gpu else None,
                        (env, activation),
                    ):
                        break
            for module in env.imports:
                run = runner.python(self.machine, self.target, activation, [module, "--level", "import"])
                self._judge(f'env "{env.name}"', module, None, run, None, (env, activation))
        if self.plan.r and self.plan.r.mxnet:
            install = self.target.r_install(self.machine)
            if install is None or mxnet.package_folder(self.machine, self.target) is None:
                self.outcome.fail("R has no package mxnet.", "Run r.installed, as deploy.py does.")
                return True
            path = self.target.toolkit_path(self.machine, self.plan.r.mxnet.cuda)
            for device in devices:
                arguments = [self.levels[-1], device, *(["benchmark"] if self.plan.verify.benchmark else [])]
                self._judge(
                    "R",
                    "mxnet",
                    None,
                    runner.mxnet(self.machine, install.rscript, arguments, path),
                    device if on_gpu else None,
                    (None, None),
                )
            return True
        return tried

    def _judge(
        self,
        who: str,
        name: str,
        planned: FrameworkPlan | None,
        run: runner.Run,
        device: str | None,
        place: tuple[EnvPlan | None, Activation | None],
    ) -> bool:
        before = len(self.outcome.failures)
        stages = ["import"] if device is None else ["import", "gpu"]
        stages += ["benchmark"] if device and self.plan.verify.benchmark and name != "pycuda" else []
        for stage in stages:
            action = f"import {name}" if stage == "import" else f"run {name} on GPU {device}"
            finding = next(iter(run.of(stage)), None)
            if finding is None:
                last_loaded = [found["binary"] for found in run.of("loading")[-1:] if stage == "import"]
                self.outcome.fail(
                    f"{who} cannot {action}: the probe {run.ending}",
                    cuda_errors.explain_text(run.result.log),
                    *(line for binary in last_loaded for line in self._diagnosis(*place).of_binary(binary)),
                    *self._unloadable_parts(place),
                )
            elif "error" in finding:
                self.outcome.fail(f"{who} cannot {action}", *self._explain(finding, run, place))
            elif stage == "import":
                self._judge_import(who, name, planned, finding, run)
            else:
                self._judge_times(f"{who} runs {name} on GPU {device}", stage, finding)
            if len(self.outcome.failures) > before:
                return False
        return True

    def _judge_import(
        self, who: str, name: str, planned: FrameworkPlan | None, found: dict[str, Any], run: runner.Run
    ) -> None:
        version = found.get("version", "")
        if found.get("gpu_build") is False:
            self.outcome.fail(
                f"{who} has a CPU build of {name} {version}, which can never use a GPU.",
                'Take out any "source" or package that brings it, and run deploy.py.',
            )
        elif planned and not satisfies(version, Requirement(requirement_of(planned))):
            self.outcome.fail(
                f"{who} imports {name} {version}, and the plan has {planned.version}.",
                "Run deploy.py. If that changes nothing, another copy comes first on sys.path.",
            )
        elif planned and planned.backend and found.get("backend") != planned.backend:
            self.outcome.fail(
                f"{who} runs {name} on {found.get('backend')}, and the plan has {planned.backend}.",
                "Check KERAS_BACKEND in the env's variables.",
            )
        else:
            said = [line.strip() for line in run.result.log.splitlines() if line.startswith("Using ")] + [
                found.get("said")
            ]
            self.outcome.notes.append(
                " ".join(filter(None, [f"{who} imports {name} {version}{':' * any(said)}", *said]))
            )

    def _judge_times(self, what: str, stage: str, found: dict[str, Any]) -> None:
        times = f"{found['seconds']:.3g} s, against {found['cpu_seconds']:.3g} s on the CPU"
        speedup, least = found["cpu_seconds"] / max(found["seconds"], 1e-6), self.plan.verify.min_speedup
        if stage == "benchmark" and speedup < least:
            self.outcome.fail(
                f"{what} only {speedup:.2g} times as fast as the CPU ({times}), and should reach {least:g}.",
                'Check its cooling and for other jobs, or lower "min_speedup".',
            )
        else:
            self.outcome.notes.append(f"{what}: the {'convolution' if stage == 'gpu' else stage} takes {times}")

    def _explain(
        self, finding: dict[str, Any], run: runner.Run, place: tuple[EnvPlan | None, Activation | None]
    ) -> list[str | None]:
        diagnosis = self._diagnosis(*place, finding)
        for binary in dict.fromkeys(finding.get("binaries") or filter(None, [finding.get("binary")])):
            if lines := diagnosis.of_binary(binary.replace("/", "\\")):
                return [*lines]
        explained = cuda_errors.explain_text(f"{finding['error']}\n{run.result.log}")
        parts = self._unloadable_parts(place) if finding["stage"] != "import" else []
        return [
            finding["error"],
            explained,
            *parts,
            f"The log, in {run.result.folder}, ends:\n{run.result.log_end}",
        ]

    def _unloadable_parts(self, place: tuple[EnvPlan | None, Activation | None]) -> list[str]:
        """A cuDNN that a package brings ends the process, and names nothing, when one of its parts cannot load."""
        if place[1] is None:
            return []
        parts = Listing.read(self.machine, [rf"{place[1].prefix}\Lib\site-packages\torch\lib"], ["cudnn*.dll"])
        return next((lines for part in parts if (lines := self._diagnosis(*place).of_binary(part))), [])

    def _diagnosis(
        self, env: EnvPlan | None, activation: Activation | None, failure: dict[str, Any] | None = None
    ) -> Diagnosis:
        windows, failure = Windows.read(self.machine), failure or {}
        own = [activation.prefix] if activation else []
        where = f'env "{env.name}"' if env else "the stack"
        if activation and failure.get("ignores_path"):
            # conda's Python adds its Library\bin by itself.
            folders = [*own, *failure["dll_folders"], conda_path(activation.prefix)[3], windows.system32]
            return Diagnosis(self.machine, self.target, folders, where, ignores_path=True)
        path = (
            failure["path"].split(";")
            if "path" in failure
            else [*(activation.path if activation else []), *machine_path(self.machine)]
        )
        return Diagnosis(self.machine, self.target, [*own, windows.system32, windows.folder, *path], where)
