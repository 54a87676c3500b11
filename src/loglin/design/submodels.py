"""Submodels of any design."""

from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.base import Design, DirectDesign
from loglin.design.matrices import Matrix
from loglin.design.recoded import RecodedDesign


def recoded(design: Design, recoding: Matrix) -> Design:
    """The design whose coefficients, absorbed effects apart, are confined to a matrix's span."""
    if isinstance(design, AbsorbedDesign):
        return AbsorbedDesign(design.factors, RecodedDesign(design.slopes, recoding))
    assert isinstance(design, DirectDesign)
    return RecodedDesign(design, recoding)
