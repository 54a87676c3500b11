"""What a summary says of latent classes and of missing answers."""

import math
from collections.abc import Sequence
from itertools import groupby

from loglin.core.words import decimal
from loglin.display.findings import findings_blocks
from loglin.display.render.blocks import Block, Grid, Heading, Paragraph
from loglin.inference.findings import Findings, Row
from loglin.inference.latent.classes import class_findings
from loglin.inference.latent.missingness import missingness
from loglin.models.unobserved import Unobserved

_MOST_ROWS = 60


def unobserved_blocks(fit: Unobserved, full: bool) -> list[Block]:
    blocks = class_blocks(class_findings(fit, 0.95), full) if fit.latent else []
    return blocks if fit.patterns.is_complete else blocks + findings_blocks(missingness(fit), full)


def class_blocks(findings: Findings, full: bool) -> list[Block]:
    """A column for each class, as the literature prints them, then the other parts."""
    parts = dict(findings.parts)
    blocks: list[Block] = []
    sizes, items = parts.pop("sizes").rows, parts.pop("items").rows
    for name, group in groupby(sizes, lambda row: row["latent"]):
        classes = list(group)
        answers = groupby(
            (row for row in items if row["latent"] == name), lambda r: (r["item"], r["answer"])
        )
        rows = [[item, answer, *_cells(list(own))] for (item, answer), own in answers]
        remark = "Probabilities, with their standard errors."
        if len(rows) > _MOST_ROWS and not full:
            remark += (
                f" {_MOST_ROWS} of {len(rows):,} rows are shown; classes() or --full gives all."
            )
            del rows[_MOST_ROWS:]
        header = ["item", "answer", *(f"{name}={row['class']}" for row in classes)]
        grid = Grid([header], [["Size", "", *_cells(classes)], *rows], 2)
        blocks += [Heading(f"Classes of {name}"), grid, Paragraph(remark)]
    blocks += findings_blocks(Findings(parts, level=findings.level), full)
    pairs = parts["pairs"]
    return blocks + ([Paragraph(pairs.lead)] if pairs.lead and not pairs.shown else [])


def _cells(rows: Sequence[Row]) -> list[str]:
    return [
        "-"
        if math.isnan(row["estimate"])
        else f"{row['estimate']:g} (boundary)"
        if math.isnan(row["std_error"])
        else f"{decimal(row['estimate'])} ({decimal(row['std_error'])})"
        for row in rows
    ]
