"""Reads the config with every value as text, so that ids such as 010 and NO survive."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from equate_lib.config.conventions import with_defaults
from equate_lib.config.schema import Config, TestConfig
from equate_lib.config.settings import Section
from equate_lib.errors import InputError
from equate_lib.readers.table import read_text

MAX_DEPTH = 20
MAX_VALUES = 200_000
MAX_BYTES = 1_000_000
# A test that gives one of these gives all of it: merging would add levels or forms.
WHOLE = ("cuts", "theta_cuts", "forms", "groups", "a", "b", "c")
# The keys of these are the user's own names.
NAMED = ("cuts", "theta_cuts", "forms", "groups", "tests")
SETTINGS = {
    info.alias or name
    for section in Section.__subclasses__()
    for name, info in section.model_fields.items()
}

Keys = tuple[str | int, ...]


@dataclass
class Document:
    """Plain data from YAML, remembering the line of each key."""

    label: str
    lines: dict[Keys, int] = field(default_factory=dict)
    values: int = 0

    def parse(self, text: str) -> Any:
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except RecursionError:
            raise InputError(f"{self.label} nests deeper than the limit of {MAX_DEPTH}.") from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise InputError(
                f"{self.label}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
                f"({getattr(error, 'problem', None) or 'it holds a control character'}). Indent "
                "with spaces, close every bracket, and put text that holds any of : # * - in "
                "single quotes."
            ) from None
        return root and self._plain(root, ())

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self.values += 1
        if len(keys) > MAX_DEPTH or self.values > MAX_VALUES:
            raise InputError(
                f"{self.label}, line {node.start_mark.line + 1}: the config is past the limit of "
                f"{MAX_DEPTH} levels or {MAX_VALUES:,} values. "
                "Look for an alias that repeats itself."
            )
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(child, (*keys, n)) for n, child in enumerate(node.value)]
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str) or key.value in own:
                raise InputError(
                    f"{self.label}, line {line}: the key "
                    f"'{key.value if isinstance(key.value, str) else '...'}' is repeated or is not "
                    "plain text. Give each key once."
                )
            if key.value == "<<":
                for parent in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    if isinstance(parent, yaml.MappingNode):
                        inherited = self._plain(parent, (*keys, "<<")) | inherited
                continue
            self.lines[(*keys, key.value)] = line
            own[key.value] = self._plain(child, (*keys, key.value))
            braced = isinstance(node, yaml.MappingNode) and node.flow_style
            if braced and own[key.value] is None and not child.value and keys[-1:] != ("forms",):
                raise InputError(
                    f"{self.label}, line {line}: '{key.value}' stands between braces without a "
                    "value. Put a space after each colon, a list in brackets, and text that holds "
                    "a comma in single quotes. Write numbers as in 2500.5."
                )
        # A setting with no value takes its default. Other keys are left to be judged.
        settings = set() if keys[-1:] and keys[-1] in NAMED else SETTINGS
        return {k: v for k, v in (inherited | own).items() if v is not None or k not in settings}

    def problem(self, keys: Keys, text: str) -> str:
        in_defaults = ("defaults", *keys[2:])
        if (
            keys[:1] == ("tests",)
            and keys[2:]
            and keys not in self.lines
            and in_defaults in self.lines
        ):
            keys = in_defaults
        known = next(keys[:n] for n in range(len(keys), -1, -1) if keys[:n] in self.lines)
        path = ".".join(str(key) for key in keys if isinstance(key, str) and key != "[key]")
        return f"{self.label}, line {self.lines[known]}{', ' * bool(path)}{path}: {text}"


def load_config(path: Path, earlier_defaults: dict[str, Any] | None = None) -> Config:
    """The validated config, or an InputError that lists every fault with its line.

    `earlier_defaults` are keys of a test as they stood when a stored run was made.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than a config's limit of {MAX_BYTES:,} bytes.")
    document = Document(path.name)
    data = document.parse(read_text(path))
    if not isinstance(data, dict):
        raise InputError(
            f"{path.name} holds no settings. `equate init DIR` writes a config to start from."
        )
    if isinstance(data.get("tests"), dict) and isinstance(data.get("defaults"), dict):
        data["tests"] = {
            name: _merged(data["defaults"], test) for name, test in data["tests"].items()
        }
    if isinstance(data.get("tests"), dict) and earlier_defaults:
        data["tests"] = {
            name: with_defaults(earlier_defaults, test) for name, test in data["tests"].items()
        }
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        faults = [(details["loc"], _explain(details)) for details in error.errors()]
    else:
        faults = list(config.faults())
        for name, test in config.tests.items():
            faults += [(("tests", name, *keys), text) for keys, text in test.faults()]
    if faults:
        raise InputError(*dict.fromkeys(document.problem(keys, text) for keys, text in faults))
    return config


def _merged(default: Any, own: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(own, dict)):
        return own
    if own.keys() & {"cuts", "theta_cuts"}:
        default = {key: x for key, x in default.items() if key not in ("cuts", "theta_cuts")}
    return default | {
        key: x if key in WHOLE else _merged(default.get(key), x) for key, x in own.items()
    }


def section_of(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, however it is wrapped in lists, mappings or unions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def _explain(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        section: type[BaseModel] = Config
        for key in error["loc"][:-1]:
            if key in section.model_fields:
                section = section_of(section.model_fields[str(key)].annotation) or section
        valid = [info.alias or name for name, info in section.model_fields.items()]
        found = str(error["loc"][-1])
        if section is Config and found in TestConfig.model_fields:
            return f"unknown key '{found}' at this level. Move it under a test or under defaults."
        by_case = {name.lower(): name for name in valid}
        nearest = by_case[difflib.get_close_matches(found.lower(), by_case, 1, 0)[0]]
        return f"unknown key '{found}'. The nearest valid key is '{nearest}'."
    if error["type"] == "missing":
        return "this is required. Add it."
    if error["input"] is None:
        return "it has no value. Give one."
    if error["type"] in ("model_type", "dict_type"):
        wanted = "it should be keys with values, as in {key: value}"
    else:
        wanted = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        wanted = wanted.split(", unable to")[0]
    found = f"found '{error['input']}', but " if isinstance(error["input"], str) else ""
    return f"{found}{wanted}."
