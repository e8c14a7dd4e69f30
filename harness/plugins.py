"""Finds users' plug-ins and runs them.

A plug-in is held as its source's bytes, so the driver, the workers on every node and a resumed
sweep all run the same code.
"""

import ast
import json
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import medcycle
from medcycle import registry
from medcycle.errors import InputError
from medcycle.model.files import files_digest, source_files

ENTRY_POINTS = "medcycle.plugins"
FOLDER = "plugin_files"  # in a snapshot's package
INDEX = f"{FOLDER}/index.json"
MAX_BYTES = 20_000_000
SAMPLES = ["No pleural effusion.", "The heart is enlarged. There is a small effusion.", "Normal."]


@dataclass(frozen=True)
class Plugin:
    """The source code of one plug-in."""

    module: str  # a file's name without .py, or a module of a package
    given: str  # as --plugin would take it
    files: Mapping[str, bytes]  # the one file, or the whole package

    @property
    def digest(self) -> str:
        return files_digest({**self.files, "": self.module.encode()})


in_use: list[Plugin] = []
_imported: dict[tuple[str, str], list[registry.Addition]] = {}
_copies: list[TemporaryDirectory[str]] = []  # a package may import more of itself at any time


def find(names: Sequence[str] | None) -> list[Plugin]:
    """Reads the named and the installed plug-ins, without running any.

    When this code is a sweep's snapshot, it returns the snapshot's own copies instead.
    """
    if (Path(medcycle.__path__[0]) / INDEX).exists():
        return carried(Path(medcycle.__path__[0]))
    found: dict[str, Plugin] = {}
    for plugin in map(_read, [*(names or ()), *installed()]):
        first = found.setdefault(plugin.module, plugin)
        if first.files != plugin.files:
            raise InputError(
                f"Two plug-ins are named {plugin.module}: {first.given}, {plugin.given}."
            )
    return [found[module] for module in sorted(found)]


def installed() -> list[str]:
    """Names the modules that installed packages declare as medcycle plug-ins."""
    return [point.module for point in entry_points(group=ENTRY_POINTS)]


def snapshot_files(plugins: Sequence[Plugin]) -> dict[str, bytes]:
    """Returns the files, by path, that store these plug-ins in a snapshot of the source."""
    index = [[plugin.module, plugin.given, list(plugin.files)] for plugin in plugins]
    files = {f"{FOLDER}/{name}": code for plugin in plugins for name, code in plugin.files.items()}
    return files | {INDEX: json.dumps(index).encode()}


def carried(package: Path) -> list[Plugin]:
    """Reads the plug-ins stored in a snapshot of medcycle's package."""
    index = json.loads((package / INDEX).read_bytes()) if (package / INDEX).exists() else []
    return [
        Plugin(module, given, {name: (package / FOLDER / name).read_bytes() for name in names})
        for module, given, names in index
    ]


@contextmanager
def running(plugins: Sequence[Plugin]) -> Iterator[None]:
    """Imports and checks plug-ins, and registers their additions until the block ends.

    Inside the block, no other plug-in's additions are known.
    """
    added: dict[tuple[str, str], registry.Addition] = {}
    for plugin in plugins:
        for one in _additions(plugin):
            first = added.setdefault((one.kind, one.name), one)
            shared = first.plugin != one.plugin and first.target.__module__ == one.target.__module__
            if first is not one and not shared:  # two modules of a package may import a third
                raise InputError(
                    f"The plug-in {plugin.given} adds the {one.kind} {one.name}, as "
                    f"{first.plugin} has already. Rename one."
                )
    before = list(in_use)
    in_use[:] = plugins
    try:
        with registry.using([]):
            for one in added.values():
                _check_name(one)
        with registry.using(list(added.values())):
            for one in added.values():
                _check_shape(one)
            yield
    finally:
        in_use[:] = before


@contextmanager
def named(names: Sequence[str] | None) -> Iterator[None]:
    """Finds the named and the installed plug-ins, and runs them until the block ends."""
    with running(find(names)):
        yield


def _read(name: str) -> Plugin:
    """Reads a plug-in's source, given the path of a file or the name of a module."""
    path = Path(name).expanduser().absolute()
    if name.endswith(".py") or "/" in name:
        root = path
        module = path.name.removesuffix(".py")
        name = str(path)
    elif all(part.isidentifier() for part in name.split(".")):
        root = _top_of(name.partition(".")[0])
        module = name
    else:
        raise InputError(f"--plugin takes a .py file or a module's name, not '{name}'.")
    if not (root.suffix == ".py" and root.is_file()) and not root.is_dir():
        raise InputError(f"The plug-in {name} is not a Python file, module or package.")
    if root.is_dir() and root.name in ("medcycle", *sys.stdlib_module_names):
        raise InputError(f"{name} is not a plug-in.")
    files = {}
    size = 0
    for file in source_files(root) if root.is_dir() else [root]:
        size += file.stat().st_size
        if size > MAX_BYTES:
            raise InputError(
                f"The plug-in {name} holds over {MAX_BYTES // 10**6} MB, and all of it would be "
                "copied into each sweep. Give it a package of its own, without data."
            )
        files[file.relative_to(root.parent).as_posix()] = file.read_bytes()
    return Plugin(module, name, dict(sorted(files.items())))


def _top_of(name: str) -> Path:
    """Locates a top-level module in the current folder, or else installed, without importing it."""
    if (file := Path(f"{name}.py")).is_file() or Path(name, "__init__.py").is_file():
        return (file if file.is_file() else Path(name)).absolute()
    # Not where an earlier call's copy of it was imported from.
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    spec = next(filter(None, specs), None)
    if spec is None and Path(name).is_dir():
        return Path(name).absolute()
    if spec is None:
        raise InputError(f"The plug-in {name} is neither in this folder nor installed.")
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))


def _additions(plugin: Plugin) -> list[registry.Addition]:
    """Imports a plug-in once, and returns the additions that it declares."""
    key = (plugin.module, plugin.digest)
    if key not in _imported:
        start = len(registry.declared)
        try:
            _refuse_neighbours(plugin)
            _import(plugin)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename.endswith(tuple(plugin.files))]
            where = f", line {own[-1].lineno}" if own and len(plugin.files) == 1 else ""
            raise InputError(
                f"The plug-in {plugin.given} cannot be imported{where}. "
                f"{type(error).__name__}: {error}"
            ) from error
        if not registry.declared[start:]:
            raise InputError(
                f"The plug-in {plugin.given} adds nothing: mark a function or a class with "
                "@medcycle.backbone, @medcycle.loss, @medcycle.method or @medcycle.metric."
            )
        _imported[key] = registry.declared[start:]
    return [replace(one, plugin=plugin.given, digest=plugin.digest) for one in _imported[key]]


def _import(plugin: Plugin) -> None:
    """Executes a plug-in from its stored bytes, not from the user's files."""
    if (code := plugin.files.get(f"{plugin.module}.py")) is not None:
        # Under a name of its own, since the file may well be called model.py or random.py.
        module = ModuleType(f"medcycle_plugin_{plugin.digest}")
        module.__file__ = plugin.given if plugin.given.endswith(".py") else f"{plugin.module}.py"
        sys.modules[module.__name__] = module
        exec(compile(code, module.__file__, "exec"), vars(module))
    else:
        copy = TemporaryDirectory(prefix="medcycle-plugin-")
        _copies.append(copy)
        for name, content in plugin.files.items():
            Path(copy.name, name).parent.mkdir(parents=True, exist_ok=True)
            Path(copy.name, name).write_bytes(content)
        top = plugin.module.partition(".")[0]
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]  # an earlier version, which a notebook has imported
        sys.path.insert(0, copy.name)
        invalidate_caches()
        try:
            import_module(plugin.module)
        finally:
            sys.path.remove(copy.name)


def _refuse_neighbours(plugin: Plugin) -> None:
    """Refuses a one-file plug-in that imports a file beside it.

    That file would be in no snapshot or reuse key, so an edit to it would go unseen.
    """
    if f"{plugin.module}.py" not in plugin.files:
        return
    folder = Path(plugin.given).parent if plugin.given.endswith(".py") else Path.cwd()
    allowed = {"medcycle", plugin.module, *sys.stdlib_module_names}
    for node in ast.walk(ast.parse(plugin.files[f"{plugin.module}.py"])):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        for top in {name.partition(".")[0] for name in names} - allowed:
            if (folder / f"{top}.py").is_file() or (folder / top / "__init__.py").is_file():
                raise InputError(
                    f"The plug-in {plugin.given} imports {top}, which lies beside it and would not "
                    "be kept with the sweep. Put both in one package, and name PACKAGE.MODULE."
                )


def _check_name(one: registry.Addition) -> None:
    """Refuses an addition whose name medcycle already uses."""
    if one.kind == "metric":
        from medcycle.model.scoring.scorer import metric_names

        taken = set(metric_names())
    else:
        from medcycle.model.methods import build_config, method_names

        settings = [
            name for method in method_names() for name in build_config({"method": method}).flat()
        ]
        if one.kind == "backbone":
            taken = set(registry.additions("backbone"))
        elif one.kind == "loss":
            taken = {"disc", "pairs", *registry.additions("loss")}  # the first two have no weight
        else:  # `NAME.x` sets x for that method, so a group of settings has its name too
            taken = {"options", *method_names(), *(name.partition(".")[0] for name in settings)}
    if one.name in taken:
        raise InputError(
            f"The plug-in {one.plugin} names its {one.kind} {one.name}, which medcycle uses. "
            "Rename it."
        )


def _check_shape(one: registry.Addition) -> None:
    """Tries a metric on sample reports, or builds a method's settings, to find faults early.

    `plan/rehearsal.py` tries losses and methods on real data.
    """
    if one.kind == "metric":
        from medcycle.model.scoring.scorer import plugin_values

        plugin_values(one, SAMPLES, SAMPLES[::-1])
    elif one.kind == "method":
        from medcycle.model.methods import build_config

        build_config({"method": one.name})
