"""A multistage form's paths, from the map's stages and modules. Each becomes a version."""

from collections.abc import Mapping

from equate_lib.config.tailored import Route
from equate_lib.design import THEN
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.test_map.map_file import ItemDescription
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.readers.cells import natural_order

MOST_PATHS = 500
Path = tuple[str, ...]


def put_on_paths(
    form: str, items: Mapping[str, ItemDescription], routing: Mapping[str, Route]
) -> None:
    """Gives each item of a module the paths through it. The other items are on every path."""
    stages, members = _stages(form, items), dict[str, set[str]]()
    for key, described in items.items():
        for module in described.modules:
            members.setdefault(module, set()).add(key)
    routes = {code_of(after): [*map(code_of, route.to)] for after, route in routing.items()}
    paths: list[Path] = [(module,) for module in stages[0]]
    for stage in stages[1:]:
        paths = [
            (*path, module)
            for path in paths
            for module in _following(form, path, stage, routes, members)
        ]
        if len(paths) > MOST_PATHS:
            raise InputError(
                f"Form {form} has over {MOST_PATHS} paths. Give its routing, or make each panel "
                "a form."
            )
    begun = {THEN.join(path[:length]) for path in paths for length in range(1, len(stages))}
    if unknown := sorted(routes.keys() - begun - {x for stage in stages[:-1] for x in stage}):
        raise InputError(
            f"Form {form}: routing names {listing(unknown)}, which is no module or path before "
            "the last stage. Correct it or the map."
        )
    if unreached := sorted(members.keys() - {module for path in paths for module in path}):
        raise InputError(
            f"Form {form}: no path leads through module {listing(unreached)}. Correct the routing, "
            "or see that the module shares no item with every module of another stage."
        )
    for described in items.values():
        if described.modules:
            described.versions = {THEN.join(x) for x in paths if described.modules.keys() & set(x)}


def _stages(form: str, items: Mapping[str, ItemDescription]) -> list[list[str]]:
    """Each stage's modules."""
    problems, stage_of = Problems(), dict[str, str]()
    for described in items.values():
        faults = []
        if described.versions:
            faults.append("a multistage form's versions are its paths. Clear the item's version.")
        for module, stage in described.modules.items():
            if not stage:
                faults.append("it has a module and no stage. Give it both.")
            elif THEN in module:
                faults.append(f"'{THEN}' parts the modules of a path. Name the module without it.")
            elif stage_of.setdefault(module, stage) != stage:
                faults.append(
                    f"module {module.upper()} is in two stages. Give each module a name of its own."
                )
        problems.found += map(described.problem, faults[:1])
    problems.raise_any()
    stages = sorted(set(stage_of.values()), key=natural_order)
    if len(stages) < 2:
        raise InputError(
            f"Form {form} is multistage, but the map gives it fewer than two stages. "
            "Give each item its stage and its module."
        )
    modules = sorted(stage_of, key=natural_order)
    return [[module for module in modules if stage_of[module] == stage] for stage in stages]


def _following(
    form: str,
    path: Path,
    stage: list[str],
    routes: Mapping[str, list[str]],
    members: Mapping[str, set[str]],
) -> list[str]:
    """Without routing, each module of the next stage that repeats no item."""
    met = set().union(*(members[module] for module in path))
    possible = [module for module in stage if not members[module] & met]
    if not routes:
        return possible
    name = THEN.join(path)
    stated = routes.get(name) or routes.get(path[-1])
    if not stated:
        raise InputError(f"Form {form}: routing does not say what follows {name.upper()}. Add it.")
    if wrong := [module.upper() for module in stated if module not in possible]:
        raise InputError(
            f"Form {form}: routing leads from {name.upper()} to {listing(wrong)}, which is not in "
            "the next stage, or repeats an item. Correct it or the map."
        )
    return stated
