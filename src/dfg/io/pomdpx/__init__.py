"""POMDPX, the XML format of SARSOP and DESPOT. See docs/files.md."""

from dfg.io.pomdpx.reader import read_pomdpx
from dfg.io.pomdpx.writer import write_pomdpx

__all__ = ["read_pomdpx", "write_pomdpx"]
