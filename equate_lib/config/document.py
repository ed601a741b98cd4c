"""YAML as plain data with every value as text, so that ids such as 010 and NO survive."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import yaml

from equate_lib.errors import InputError

MAX_DEPTH = 20
MAX_VALUES = 200_000
# The keys of these are the user's own names.
NAMED = ("cuts", "theta_cuts", "forms", "groups", "tests")

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Fault:
    keys: Keys  # from the top of the config to the setting at fault
    text: str


@dataclass
class Document:
    """Remembers the line of each key. One of the `settings` that has no value is left out."""

    label: str
    settings: Collection[str]
    lines: dict[Keys, int] = field(default_factory=dict)
    values: int = 0

    def parse(self, text: str) -> Any:
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except RecursionError:
            raise InputError(f"{self.label} nests deeper than the limit of {MAX_DEPTH}.") from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{self.label}, line {mark.line + 1}" if mark else self.label
            reason = getattr(error, "problem", None) or "it holds a control character"
            raise InputError(
                f"{place}: this is not valid YAML ({reason}). Indent with spaces, close every "
                "bracket, and put text that holds any of : # * - in single quotes."
            ) from None
        return root and self._plain(root, ())

    def message(self, fault: Fault) -> str:
        """The fault with its line: that of its key, or of the nearest key above it."""
        keys = fault.keys
        if len(keys) > 2 and keys[0] == "tests" and keys not in self.lines:
            in_defaults = ("defaults", *keys[2:])
            if in_defaults in self.lines:
                keys = in_defaults
        written = keys
        while written not in self.lines:
            written = written[:-1]
        place = f"{self.label}, line {self.lines[written]}"
        # pydantic adds [key] where a mapping's key is at fault rather than its value.
        path = ".".join(key for key in keys if isinstance(key, str) and key != "[key]")
        return f"{place}, {path}: {fault.text}" if path else f"{place}: {fault.text}"

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self.values += 1
        if len(keys) > MAX_DEPTH or self.values > MAX_VALUES:
            raise InputError(
                f"{self.label}, line {node.start_mark.line + 1}: the config is past the limit of "
                f"{MAX_DEPTH} levels or {MAX_VALUES:,} values. "
                "Look for an alias that repeats itself."
            )
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(child, (*keys, n)) for n, child in enumerate(node.value)]
        is_quoted = isinstance(node, yaml.ScalarNode) and node.style
        return None if not is_quoted and node.value in ("", "~", "null") else node.value

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        section = keys[-1] if keys else None
        inherited: dict[str, Any] = {}
        stated: dict[str, Any] = {}
        for key_node, child in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str) or key in stated:
                shown = key if isinstance(key, str) else "..."
                raise InputError(
                    f"{self.label}, line {line}: the key '{shown}' is repeated or is not plain "
                    "text. Give each key once."
                )
            if key == "<<":
                for parent in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    if isinstance(parent, yaml.MappingNode):
                        inherited = self._plain(parent, (*keys, "<<")) | inherited
                continue
            self.lines[(*keys, key)] = line
            stated[key] = self._plain(child, (*keys, key))
            if node.flow_style and stated[key] is None and not child.value and section != "forms":
                raise InputError(
                    f"{self.label}, line {line}: '{key}' stands between braces without a value. "
                    "Put a space after each colon, a list in brackets, and text that holds a "
                    "comma in single quotes. Write numbers as in 2500.5."
                )
        merged = inherited | stated
        if section in NAMED:
            return merged
        # A setting with no value takes its default. Other keys are left to be judged.
        return {key: x for key, x in merged.items() if x is not None or key not in self.settings}
