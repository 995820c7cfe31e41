"""Markdown helpers for the generated pages."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from avowal.files import write_atomically


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_page(path: Path, title: str, blocks: Iterable[str]) -> None:
    note = "<!-- Drawn from the result files by `avowal-train report`. Edits here are overwritten. -->"
    write_atomically(path, ("\n\n".join([f"# {title}", note, *blocks]) + "\n").encode())


def render_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, bbox_inches="tight", metadata={"Software": None})
    return content.getvalue()


def write_figure(figure: Figure, path: Path, alt_text: str) -> str:
    write_atomically(path, render_png(figure))
    return f"![{alt_text}]({path.name})"


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def sanitize_markdown(text: str) -> str:
    """Replaces the characters of user-supplied `text` that could be parsed as markup."""
    return re.sub(r"[^\w .-]", "_", text)
