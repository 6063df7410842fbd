"""POMDPX, the XML format of SARSOP and DESPOT. See docs/files.md.

Reading goes from `elements` through `declarations` and `entries` to the diagrams of `overlay`.
Writing goes from diagrams through `paths` and `tables` to the sections of `rendering`.
"""

from dfg.io.pomdpx.reader import read_pomdpx
from dfg.io.pomdpx.writer import write_pomdpx

__all__ = ["read_pomdpx", "write_pomdpx"]
