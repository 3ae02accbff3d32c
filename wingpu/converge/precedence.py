"""What else on a machine would be used in place of what the plan provides. None of it is ours to delete."""

import ntpath
from collections.abc import Iterator

from wingpu.catalog.plan import EnvPlan
from wingpu.converge.activation import activation_of, has_jupyter, machine_path
from wingpu.converge.changes import Change
from wingpu.converge.cudnn import main_dll
from wingpu.converge.target import Target
from wingpu.facts import CudaToolkits, MachineEnvironment, Windows
from wingpu.facts.files import Folders, Listing
from wingpu.model import versions
from wingpu.remote.machine import Machine

_PATTERNS = ("cudnn*.dll", "cudart64_*.dll", "cublas64_*.dll", "nvcuda.dll")
_MODULES = ("numpy",)


def search_paths(machine: Machine, target: Target) -> dict[str | None, list[str]]:
    """Where each env's Python, and any other program (None), looks for a DLL, in order."""
    windows = Windows.read(machine)
    system, path = [windows.system32, windows.folder], machine_path(machine)
    paths: dict[str | None, list[str]] = {None: system + path}
    for env in target.plan.envs:
        if env.present:
            activation = activation_of(machine, target, env)
            paths[env.name] = [activation.prefix, *system, *activation.path, *path]
    return paths


def gpu_libraries(machine: Machine, target: Target) -> dict[str, str]:
    """The stamp of each CUDA library on any search path."""
    folders = [folder for path in search_paths(machine, target).values() for folder in path]
    return Listing.read(machine, folders, _PATTERNS)


def findings(machine: Machine, target: Target) -> list[Change]:
    return [*_shadowed_libraries(machine, target), *_variables(machine, target), *_personal_copies(machine, target)]


def _shadowed_libraries(machine: Machine, target: Target) -> Iterator[Change]:
    plan = target.plan
    if not plan.default_cuda:
        return
    present = {path.lower(): path for path in gpu_libraries(machine, target)}
    default = next((c for c in plan.cudnns if c.present and c.cuda == plan.default_cuda and not c.env), None)
    users = [
        (None, plan.default_cuda, default),
        *((env.name, env.cuda, plan.cudnn_of(env)) for env in plan.envs if env.cuda),
    ]
    reported = set()
    toolkits, folders = CudaToolkits.read(machine), search_paths(machine, target)
    for name, cuda, cudnn in users:
        toolkit = toolkits.get(cuda)
        ours = (
            [rf"{toolkit.root}\{path}" for pattern in _PATTERNS[1:3] for path in toolkit.find(pattern)]
            if toolkit
            else []
        )
        ours += [rf"{target.cudnn_dlls(machine, cudnn)}\{main_dll(cudnn)}"] if cudnn else []
        for path in (present[path.lower()] for path in ours if path.lower() in present):
            dll = ntpath.basename(path)
            copies = [present[key] for folder in folders[name] if (key := rf"{folder}\{dll}".lower()) in present]
            # Another toolkit that comes first on PATH is that variable's drift, and a deploy repairs it.
            if (
                copies
                and copies[0] != path
                and copies[0] not in reported
                and not any(copies[0].startswith(f"{t.root}\\") for t in toolkits.values())
            ):
                reported.add(copies[0])
                remedy = "Take that copy away, or its folder off PATH; wingpu deletes only its own files."
                yield Change(f"library {dll}", path, copies[0], f"is shadowed by {copies[0]}.", remedy=remedy)


def _variables(machine: Machine, target: Target) -> Iterator[Change]:
    variables, named = MachineEnvironment.read(machine), {name.upper() for name in target.plan.variables}
    for name in ("PYTHONHOME", "PYTHONPATH") if any(env.present for env in target.plan.envs) else ():
        if name in variables and variables[name].value and name not in named:
            remedy = f'Remove it with "{name}": None under "variables", or name its value there to keep it.'
            yield Change(
                f"variable {name}",
                "absent",
                variables[name].value,
                "puts other code ahead of every env's.",
                remedy=remedy,
            )


def _personal_copies(machine: Machine, target: Target) -> Iterator[Change]:
    """Folders in a profile that conda, Python, Jupyter or R would take first."""
    rivals = [rival for env in target.plan.envs if env.present for rival in _env_rivals(env)]
    if target.plan.r and target.plan.r.mxnet and (install := target.r_install(machine)):
        library = rf"R\win-library\{versions.minor(install.version)}\mxnet"
        rivals += [("MXNet GPU build", rf"{folder}\{library}") for folder in ("Documents", r"AppData\Local")]
    profiles = Windows.read(machine).profiles
    for path in Folders.read(machine, profiles, [relative for _, relative in rivals]) if rivals else ():
        resource = next(name for name, relative in rivals if path.endswith(f"\\{relative}"))
        yield Change(
            resource,
            "the shared copy",
            path,
            f"is hidden by the personal copy {path}.",
            remedy="Ask its owner to remove or rename it.",
        )


def _env_rivals(env: EnvPlan) -> Iterator[tuple[str, str]]:
    name = f'env "{env.name}"'
    yield name, rf".conda\envs\{env.name}"
    if has_jupyter(env):
        yield f"{name} kernel", rf"AppData\Roaming\jupyter\kernels\{env.name}"
    user_site = rf"AppData\Roaming\Python\Python{versions.minor(env.python).replace('.', '')}\site-packages"
    for module in [*(framework.name for framework in env.frameworks), *_MODULES] if env.frameworks else ():
        yield f"{name} package {module}", rf"{user_site}\{module}"
