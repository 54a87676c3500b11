"""The cells that a table's model is fitted to: counts, exposure, and which cells can occur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from loglin.core.arrays import Floats, Mask
from loglin.core.descriptor import Descriptor
from loglin.core.errors import LoglinError, require_choice
from loglin.core.labels import level_position, match_name
from loglin.core.system.memory import require_room_for_table
from loglin.core.table import Table, names_in
from loglin.core.words import amount, cell_name, counted, listing
from loglin.families.poisson import saturated_logliks
from loglin.io.counts import Counts
from loglin.io.tidy.count_column import explaining_guess
from loglin.models.origin import Origin
from loglin.models.table.cell_properties import refuse_cell_properties

StructuralZeros = Sequence[Mapping[str, object]] | Mapping[str, object] | ArrayLike

# The most arrays of the table's size that a fit holds at once.
WORKING_COPIES = 8


@dataclass(frozen=True, eq=False)
class Cells:
    observed: Table
    origin: Origin
    seed: Floats | None = None
    """Each cell's exposure, or 1, but 0 where nothing can be observed. None if all are 1."""
    has_exposure: bool = False
    exposure_column: str | None = None
    fixed: tuple[str, ...] | None = None
    """The margin that the sampling fixed: of no variables if multinomial, and None if Poisson."""
    descriptors: Mapping[str, Descriptor] = field(default_factory=dict)
    """The columns that `cell()` terms name."""

    @property
    def offset(self) -> Floats:
        if self.seed is None:
            return np.broadcast_to(0.0, self.observed.array.size)
        with np.errstate(divide="ignore"):
            return np.log(self.seed.ravel())

    def margin(self, variables: Sequence[str]) -> "Cells":
        """The cells of a margin, with their exposure, under Poisson sampling."""
        seed = (
            None
            if self.seed is None
            else self.observed.with_values(self.seed).margin(*variables).array
        )
        if seed is not None and not self.has_exposure:
            seed = np.sign(seed)
        return replace(self, observed=self.observed.margin(*variables), seed=seed, fixed=None)

    @cached_property
    def n_fixed(self) -> int:
        """The totals that the sampling fixed, which are no free parameters."""
        return 0 if self.fixed is None else self.margin(self.fixed).n_possible

    @cached_property
    def possible(self) -> Mask:
        """A flat mask of the cells where something can be observed."""
        return (
            np.ones(self.observed.array.size, bool) if self.seed is None else self.seed.ravel() > 0
        )

    @cached_property
    def n_possible(self) -> int:
        return self.observed.array.size if self.seed is None else int(np.count_nonzero(self.seed))

    @cached_property
    def saturated_loglik(self) -> float:
        poisson = float(saturated_logliks(self.observed.array.ravel()).sum())
        return poisson if self.fixed is None else poisson - self.margin(self.fixed).saturated_loglik


def fixed_margin(
    counts: Counts, sampling: str, fixed: str | Sequence[str] | None
) -> tuple[str, ...] | None:
    """What `Cells.fixed` is under a sampling scheme."""
    require_choice("sampling", sampling, ("poisson", "multinomial"))
    names = [match_name(name, counts.counts.variables, "variable") for name in names_in(fixed)]
    if not (names or sampling == "multinomial"):
        return None
    if Origin.of(counts).survey:
        raise LoglinError("A survey says how it was sampled. Leave out sampling= and fixed=.")
    return tuple(dict.fromkeys(names))


def require_some_count(total: float) -> None:
    if not total:
        raise LoglinError("Every count is 0, so there is nothing to fit. Check the count column.")


def cells_of(
    counts: Counts,
    structural_zeros: StructuralZeros | None = None,
    exposure: object = None,
    fixed: tuple[str, ...] | None = None,
) -> Cells:
    with explaining_guess(counts.count_column, counts.notes):
        if structural_zeros is None and counts.exposure is None:
            refuse_cell_properties(counts)
        require_room_for_table(counts.counts.levels, WORKING_COPIES)
        observed = counts.table()
        require_some_count(observed.total)
    seed, notes = None, []
    if structural_zeros is not None:
        impossible = _impossible_cells(observed, structural_zeros)
        remedy = "A structural zero cannot hold a count: correct the data or structural_zeros."
        _require_empty(observed, impossible, "is a structural zero", remedy)
        if n := int(impossible.sum()):
            seed = (~impossible).astype(np.float64)
            notes.append(f"Left out as structural zeros: {counted(n, 'cell')}.")
    if counts.exposure is not None:
        at_risk = counts.exposure.margin(*observed.variables).array
        remedy = "Events need some exposure: correct the exposure, or leave those rows out."
        _require_empty(observed, at_risk == 0, "has no exposure", remedy)
        if n := int(((at_risk == 0) & (True if seed is None else seed > 0)).sum()):
            notes.append(f"Left out for having no exposure and no events: {counted(n, 'cell')}.")
        seed = at_risk if seed is None else seed * at_risk
    column = exposure if isinstance(exposure, str) else None
    return Cells(
        observed, Origin.of(counts, *notes), seed, counts.exposure is not None, column, fixed
    )


def _impossible_cells(observed: Table, structural_zeros: StructuralZeros) -> Mask:
    picks = [structural_zeros] if isinstance(structural_zeros, Mapping) else structural_zeros
    if isinstance(picks, list | tuple) and all(isinstance(pick, Mapping) for pick in picks):
        impossible = np.zeros(observed.shape, bool)
        for pick in picks:
            impossible[observed.index(pick)] = True
        return impossible
    try:
        marks = np.asarray(structural_zeros)
    except ValueError:
        marks = np.empty(0)
    if marks.dtype != bool or marks.shape != observed.shape:
        raise LoglinError(
            'structural_zeros must be a list of dicts, such as [{"Class": "Crew", "Age": "Child"}],'
            f" or a boolean array of shape {observed.shape} for {', '.join(observed.variables)}."
        )
    return marks


def _require_empty(observed: Table, cells: Mask, problem: str, remedy: str) -> None:
    if len(occupied := np.flatnonzero(cells & (observed.array > 0))):
        at = int(occupied[0])
        raise LoglinError(
            f"The cell {cell_name(observed.labels_at(at))} {problem} "
            f"but a count of {amount(observed.array.flat[at])}. {remedy}"
        )


def padded(cells: Cells, name: str, labels: Sequence[str]) -> Cells:
    """The cells with these levels of a variable, of which the new ones have counts of 0."""
    table, [axis] = cells.observed, cells.observed.axes([name])
    positions = [level_position(name, labels, label) for label in table.levels[name]]

    axis -= len(table.shape)

    def pad(array: Floats, value: float = 0.0) -> Floats:
        larger = np.full_like(array.take([0] * len(labels), axis), value)
        np.moveaxis(larger, axis, 0)[positions] = np.moveaxis(array, axis, 0)
        return larger

    added = listing(np.delete(np.array(labels), positions), most=6)
    note = f"To make the table square, {name} = {added} is added with counts of 0."
    levels = {**table.levels, name: tuple(labels)}
    return replace(
        cells,
        observed=table.remapped(pad, levels),
        seed=None if cells.seed is None else pad(cells.seed, float(not cells.has_exposure)),
        origin=replace(cells.origin, notes=(*cells.origin.notes, note)),
    )
