"""The `import` and `gpu` levels."""

from typing import Any

from packaging.requirements import Requirement

from wingpu.artifacts.requirements import satisfies
from wingpu.catalog.envs import requirement_of
from wingpu.catalog.plan import EnvPlan, FrameworkPlan
from wingpu.facts.files import listing
from wingpu.probes import cuda_errors, runner
from wingpu.probes.check import Check
from wingpu.target.activation import Activation, activation_of


class FrameworksCheck(Check):
    def run(self) -> bool:
        """Whether there was any to try."""
        on_gpu = "gpu" in self.levels
        devices = [str(number) for number in range(self.outcome.devices)] if on_gpu else ["0"]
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
            if install is None or self.target.mxnet_folder(self.machine) is None:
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
        return [finding["error"], explained, *parts, f"The log, in {run.result.folder}, ends:\n{run.result.log_end}"]

    def _unloadable_parts(self, place: tuple[EnvPlan | None, Activation | None]) -> list[str]:
        """A cuDNN that a package brings ends the process, and names nothing, when one of its parts cannot load."""
        if place[1] is None:
            return []
        parts = self.machine.read(listing([rf"{place[1].prefix}\Lib\site-packages\torch\lib"], ["cudnn*.dll"]))
        return next((lines for part in parts if (lines := self._diagnosis(*place).of_binary(part))), [])
