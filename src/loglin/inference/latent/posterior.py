"""Each row's probabilities of the latent classes."""

from loglin.core.arrays import Floats
from loglin.core.labels import match_name
from loglin.inference.latent.classes import with_classes
from loglin.io.options import ReadOptions
from loglin.io.rows import read_rows
from loglin.io.source import open_source
from loglin.models.fitted import Fitted
from loglin.models.regression.sample import RowReader


def posterior(
    whole: Fitted, data: object, variable: str | None, options: ReadOptions
) -> dict[str, Floats]:
    """A column for each class, named as its coefficient is."""
    fit = with_classes(whole, "posterior")
    names = (
        fit.latent if variable is None else [match_name(variable, fit.latent, "latent variable")]
    )
    rows = read_rows(open_source(data, options), [*fit.columns_read(False), *fit.covariate_columns])
    return {
        f"{name}[{label}]": column
        for name in names
        for label, column in zip(
            fit.levels[name], fit.posterior(RowReader(rows), name).T, strict=True
        )
    }
