"""The table in methods.md leads to functions and tests that exist."""

import ast
import re
from typing import get_args

import pytest

from equate_lib import bundled
from equate_lib.config.settings import Method

DOCS = bundled.ROOT / "docs"
NAMED = sorted(set(re.findall(r"\[`(\w+)`\]\((\S+\.py)\)", (DOCS / "methods.md").read_text())))


def test_every_named_function_and_test_is_defined_in_the_linked_file():
    def defined_in(path):
        module = ast.parse((DOCS / path).read_text())
        return {x.name for x in module.body if isinstance(x, ast.FunctionDef | ast.ClassDef)}

    assert [(name, path) for name, path in NAMED if name not in defined_in(path)] == []


@pytest.mark.parametrize("method", get_args(Method))
def test_every_linking_method_leads_to_a_function_of_its_name(method):
    assert "/linking/" in dict(NAMED)[method]
