"""HTML from templates. Every value is escaped, so that a user's text stays text."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


@cache
def environment(package: str = "ir_lab.report") -> Environment:
    """Finds templates in `package`'s templates/ first, then in the shared folder with base.css."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("ir_lab.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
