"""Write docs/api.md from the public docstrings."""

import inspect
from pathlib import Path

import plainbayes as pb
from plainbayes.estimators import Estimator

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
OPTION_OBJECTS = (pb.Categorical, pb.Kernel, pb.Tags, pb.Text)
INTERNAL = ("around", "contenders")


def call(name, function):
    """The signature without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def text(thing):
    """The docstring, with its examples as code."""
    paragraphs = inspect.getdoc(thing).split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


def members(owner):
    for name, member in vars(owner).items():
        if not name.startswith("_") and name not in INTERNAL and not name.endswith("_request"):
            if isinstance(member, property):
                yield f"### `.{name}`\n\n{text(member)}"
            elif inspect.isroutine(member):
                yield f"### `.{call(name, getattr(owner, name))}`\n\n{text(getattr(owner, name))}"


def page():
    sections = ["# API reference\n\nWritten from the docstrings by `tools/api_reference.py`."]
    things = {name: getattr(pb, name) for name in pb.__all__}
    errors = {n: t for n, t in things.items() if isinstance(t, type) and issubclass(t, Exception)}
    first = ["NaiveBayes", "TunedNaiveBayes"]
    for name in first + sorted(things.keys() - errors.keys() - set(first), key=str.lower):
        thing = things[name]
        title = name if thing is pb.Explanation else call(name, thing)
        sections.append(f"## `pb.{title}`\n\n{text(thing)}")
        if isinstance(thing, type) and thing not in OPTION_OBJECTS:
            sections += members(thing)
        if name == first[-1]:
            sections += ["## Both models", *members(Estimator)]
    rows = [f"| `pb.{name}` | {inspect.getdoc(errors[name])} |" for name in sorted(errors)]
    sections.append("\n".join(["## Errors\n\n| error | cause |\n| --- | --- |", *rows]))
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
