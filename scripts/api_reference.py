"""Write docs/api.md from the public names' own docstrings: `python scripts/api_reference.py`."""

import ast
import inspect
from itertools import pairwise
from pathlib import Path

import recsandbox

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """# Python API

<!-- Written by scripts/api_reference.py. Edit the docstrings instead. -->

Each name here is imported from `recsandbox`. A **config** is the path of
a YAML file, or a dict with [the same keys](config.md).
A **row** of a user or an item is its place in `log.user_ids` or `log.item_ids`.
"""
# Each name with its public members. An empty text stands for all of them.
GROUPS = {
    "Running": {
        "run": "",
        "open_run": "",
        "Result": "verdict passed to_dict keys read",
        "add_metric": "",
        "RecsandboxError": "",
    },
    "[Recommenders](recommenders.md)": {
        "check": "",
        "make_model": "",
        "Log": "interactions events items user_ids item_ids matrix popularity activity",
        "Day": "",
        "Talk": "",
        "Answer": "",
    },
    "[Gymnasium](gymnasium.md) and rewards": dict.fromkeys(
        ["make_env", "make_vector_env", "Stack", "Judge", "Case"], ""
    ),
    "[Brains](extending.md#a-brain)": {
        "Brain": "react interview critique thread_safe",
        "FittedBrain": "react",
        "Page": "",
        "Reaction": "",
    },
    "[Studies](extending.md#a-study)": {
        "Study": "conduct inputs follows_timeline",
        "Lab": "config split population try_all simulate present vary mean tables",
        "Findings": "title verdict cautions sections",
        "Section": "title text tables",
        "Table": "name caption columns rows headline",
    },
    "[Days](timeline.md) and generated data": {"Simulation": "", "World": ""},
}


def call(name, target):
    """A call with its defaults, and no annotations."""
    given = [p for p in inspect.signature(target).parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in given])}"


def members(kind):
    """The public fields, properties and methods that a class's own source has: each one's label and text."""
    body, found = ast.parse(inspect.getsource(kind)).body[0].body, {}
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            member = getattr(kind, node.name)
            label = call(node.name, member) if callable(member) else node.name
            found[node.name] = label, ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            name = (node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id
            found[name] = name, following.value.value if isinstance(following, ast.Expr) else None
    return found


def entry(name, wanted):
    target = getattr(recsandbox, name)
    is_called = inspect.isfunction(target) or name in ("Stack", "World", "Judge", "Answer")
    lines = [f"\n### `{call(name, target) if is_called else name}`\n", inspect.getdoc(target)]
    if found := members(target) if inspect.isclass(target) else {}:
        lines += ["", "| member | meaning |", "|---|---|"]
        for member in wanted.split() or found:
            label, text = found[member]
            assert text, f"{name}.{member} has no docstring"
            lines.append(f"| `{label}` | {' '.join(text.split())} |")
    return "\n".join(lines) + "\n"


def render():
    assert sorted(name for group in GROUPS.values() for name in group) == sorted(recsandbox.__all__)
    return HEAD + "".join(
        f"\n## {title}\n" + "".join(entry(*each) for each in group.items())
        for title, group in GROUPS.items()
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
