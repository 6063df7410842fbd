"""Making and saving figures without pyplot, whose global state belongs to the user."""

import io
import os
from pathlib import Path
from typing import Any

from matplotlib.animation import Animation, PillowWriter
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from dfg.core.files import replacing, writable
from dfg.errors import InvalidInputError

FRAMES_PER_SECOND = 2
LONGEST_LINE = 32


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never started."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return Picture(figsize=(width, height), layout="constrained", dpi=110)


def short(text: str) -> str:
    """Cut in the middle, since names that are alike tend to differ at their ends."""
    half = LONGEST_LINE // 2
    return text if len(text) <= LONGEST_LINE else f"{text[:half]}…{text[1 - half :]}"


def picture_path(path: str | os.PathLike[str], moving: bool = False) -> Path:
    """The path, once it is known that a still, or an animation, can be saved there."""
    path = writable("The picture", path)
    formats = ["gif"] if moving else sorted(FigureCanvasBase.get_supported_filetypes())
    if path.suffix.lower()[1:] not in formats:
        raise InvalidInputError(f"The picture {path} must end in one of: .{', .'.join(formats)}.")
    return path


def save(picture: Any, path: str | os.PathLike[str]) -> None:
    """Write a figure in the format that the name's ending says, or an animation as a GIF."""
    moving = isinstance(picture, Animation)
    with replacing(picture_path(path, moving)) as temporary:
        if moving:
            picture.save(temporary, writer=PillowWriter(fps=FRAMES_PER_SECOND))
        else:
            picture.savefig(temporary)
