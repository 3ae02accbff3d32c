"""What activating an env does, and the files that make conda and Jupyter do it."""

import functools
import json
from dataclasses import dataclass
from importlib.resources import files

from packaging.requirements import Requirement

from wingpu.catalog.plan import EnvPlan
from wingpu.converge.target import Target
from wingpu.facts import MachineEnvironment, Windows
from wingpu.facts.windows import expand
from wingpu.model import lists
from wingpu.remote.machine import Machine
from wingpu.stack.values import conda_name

_CONDA_FOLDERS = ("", r"\Library\mingw-w64\bin", r"\Library\usr\bin", r"\Library\bin", r"\Scripts")
_JUPYTER = {"jupyter", "jupyterlab", "notebook", "ipykernel"}


@dataclass(frozen=True)
class Activation:
    prefix: str
    # The folders that wingpu adds, ahead of conda's own: the env's cuDNN, toolkit and compiler.
    own_path: list[str]
    own_variables: dict[str, str]

    @property
    def python(self) -> str:
        return rf"{self.prefix}\python.exe"

    @property
    def path(self) -> list[str]:
        return self.own_path + conda_path(self.prefix)

    @property
    def variables(self) -> dict[str, str]:
        return {
            "CONDA_PREFIX": self.prefix,
            "CONDA_DEFAULT_ENV": self.own_variables["WINGPU_ENV"],
            **self.own_variables,
        }


def conda_path(prefix: str) -> list[str]:
    return [prefix + folder for folder in _CONDA_FOLDERS]


def machine_path(machine: Machine) -> list[str]:
    variables, windows = MachineEnvironment.read(machine), Windows.read(machine)
    entries = variables["PATH"].value.split(";") if "PATH" in variables else []
    return [
        folder for entry in entries if (folder := expand(entry, variables, windows).strip().strip('"').rstrip("\\"))
    ]


def activation_of(machine: Machine, target: Target, env: EnvPlan) -> Activation:
    known, windows = MachineEnvironment.read(machine), Windows.read(machine)
    path: list[str] = []
    variables = {"WINGPU_ENV": env.name}
    if env.cuda:
        cudnn = target.plan.cudnn_of(env)
        path += [target.cudnn_dlls(machine, cudnn)] if cudnn and cudnn.env else []
        path += target.toolkit_path(machine, env.cuda)
        variables["CUDA_PATH"] = target.toolkit_root(machine, env.cuda)
    if env.compiles and (compiler := target.compiler(machine)):
        path.append(compiler.folder)
        # nvcc and setuptools run Visual Studio's own set-up, which takes its newest toolset unless told another.
        if compiler.components:
            variables["VCToolsVersion"] = compiler.toolset
    for name, value in env.variables.items():
        variables = {key: text for key, text in variables.items() if key.upper() != name.upper()}
        if isinstance(value, list):
            entries = [expand(entry, known, windows) for entry in value]
            if name.upper() == "PATH":
                path = entries + path
            else:
                inherited = known.get(name.upper())
                variables[name] = lists.containing(
                    expand(inherited.value, known, windows) if inherited else "", entries
                )
        elif value is None:
            # On Windows, setting a variable to nothing removes it.
            variables[name] = ""
        else:
            variables[name] = expand(value.value, known, windows) if value.expand else value.value
    if path:
        variables["WINGPU_PATH"] = ";".join(path)
    return Activation(target.env_prefix(machine, env), path, variables)


def kernel_file(machine: Machine, env: EnvPlan) -> str:
    return rf"{Windows.read(machine).program_data}\jupyter\kernels\{env.name.lower().replace('+', '_')}\kernel.json"


def has_jupyter(env: EnvPlan) -> bool:
    return bool(_JUPYTER & {*map(conda_name, env.packages), *(Requirement(text).name.lower() for text in env.pip)})


@functools.cache
def _static(name: str) -> str:
    return files("wingpu.templates").joinpath("activation", name).read_text("ascii")


def activation_files(machine: Machine, target: Target, env: EnvPlan) -> dict[str, bytes]:
    """The scripts are the same for every env. The values are in data files beside them."""
    activation = activation_of(machine, target, env)
    etc = rf"{activation.prefix}\etc"
    lines = [
        f"{name}={value}" for name, value in activation.own_variables.items() if value.isascii() and '"' not in value
    ]
    texts = {
        rf"{etc}\conda\env_vars.d\wingpu.json": json.dumps(activation.own_variables, indent=1),
        rf"{etc}\wingpu\variables.txt": "\r\n".join([*lines, ""]),
    }
    for action in ("activate", "deactivate"):
        for suffix in ("bat", "ps1"):
            script = _static(f"{action}.{suffix}")
            texts[rf"{etc}\conda\{action}.d\wingpu.{suffix}"] = script.replace("\n", "\r\n")
    if has_jupyter(env):
        launcher = rf"{etc}\wingpu\activated.py"
        command = [activation.python, launcher, "ipykernel_launcher", "-f", "{connection_file}"]
        texts[launcher] = _static("activated.py.txt")
        texts[rf"{etc}\wingpu\activation.json"] = json.dumps(
            {"path": activation.path, "variables": activation.variables}
        )
        texts[kernel_file(machine, env)] = json.dumps({"argv": command, "display_name": env.name, "language": "python"})
    return {path: text.encode() for path, text in texts.items()}
