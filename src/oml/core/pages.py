"""The templates of HTML pages."""

import jinja2


def templates(package: str) -> jinja2.Environment:
    """Those in a package's `assets`. Values are escaped, and an unknown name is an error."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
