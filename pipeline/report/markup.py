"""HTML in which every string is escaped unless it is marked as markup."""

import html
from collections.abc import Iterable, Sequence


class Markup(str):
    """Text that is HTML already."""


def _escaped(content: object) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, Iterable) and not isinstance(content, str):
        return "".join(map(_escaped, content))
    return html.escape(str(content))


def tag(name: str, *content: object, **attributes: object) -> Markup:
    """An element. In an attribute's name, `_` stands for `-`, and one at the end is dropped."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"' for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{_escaped(content)}</{name}>")


def table(head: Sequence[object], rows: Iterable[Sequence[object]], kind: str = "figures") -> Markup:
    body = (tag("tr", (tag("td", "–" if cell is None else cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", (tag("th", cell) for cell in head)), body, class_=kind)
