"""Tables for a notebook's rich display."""

from html import escape
from typing import Any


def html_table(title: str, facts: dict[str, Any]) -> str:
    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(str(value))}</td></tr>'
        for name, value in facts.items()
    )
    return f"<table><caption>{escape(title)}</caption>{rows}</table>"
