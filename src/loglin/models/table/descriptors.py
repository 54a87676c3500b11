"""Prepare a model with `cell()` terms, and its cells, for each other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from loglin.core.descriptor import Descriptor, on_cells
from loglin.core.errors import LoglinError
from loglin.core.words import cell_name, counted, listing
from loglin.formula.model import Model
from loglin.models.table.cells import Cells


def with_scopes(model: Model, cells: Cells) -> Model:
    """The model in which each `cell()` term joins the variables that its column varies with."""
    if not model.descriptors:
        return model
    scopes = {name: cells.descriptors[name].varying().variables for name in model.descriptors}
    special = [
        tuple(replace(a, columns=scopes[a.name]) if a.is_descriptor else a for a in term)
        for term in model.special
    ]
    return Model.assemble((*model.variables, *cells.observed.variables), model.generators, special)


def with_descriptors(cells: Cells, descriptors: Mapping[str, Descriptor]) -> Cells:
    """The cells with their descriptors, each of which has a value wherever a count can occur."""
    table, notes = cells.observed, []
    for name, descriptor in descriptors.items():
        varying = descriptor.varying()
        if len(lacking := np.flatnonzero(np.isnan(on_cells(varying, table)) & cells.possible)):
            raise LoglinError(
                f"{name} has no value in {counted(len(lacking), 'cell')}, such as "
                f"{cell_name(table.labels_at(int(lacking[0])))}. Give each a row with its {name}, "
                "and a count of 0 if it is empty; or name those that cannot occur in "
                "structural_zeros=."
            )
        n_filled = int((np.isnan(on_cells(descriptor.values, table)) & cells.possible).sum())
        if n_filled and varying.variables:
            notes.append(
                f"No row gives {name} for {counted(n_filled, 'cell')}. It varies only with "
                f"{listing(varying.variables)}, so it is taken from the cells that share those."
            )
    origin = replace(cells.origin, notes=(*cells.origin.notes, *notes))
    return replace(cells, descriptors=descriptors, origin=origin)
