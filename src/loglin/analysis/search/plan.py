"""What a search is asked to do."""

import math
from dataclasses import dataclass
from numbers import Real

from loglin.analysis.search.spaces import SPACES
from loglin.core.errors import LoglinError, require_choice


@dataclass(frozen=True)
class Plan:
    space: str
    direction: str
    criterion: str
    alpha: float
    max_clique: int | None = None

    CAUTION = (
        "The model was chosen on these data, so its own p-values and intervals are optimistic."
    )

    def __post_init__(self) -> None:
        require_choice("space", self.space, SPACES)
        require_choice("direction", self.direction, ("forward", "backward", "both"))
        require_choice("criterion", self.criterion, ("bic", "aic", "test"))
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise LoglinError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")

        if self.max_clique is not None and (
            not isinstance(self.max_clique, int) or self.max_clique < 2
        ):
            raise LoglinError(
                f"max_clique must be a whole number, 2 or more, not {self.max_clique!r}."
            )

    @property
    def sides(self) -> list[bool]:
        """Whether the moves add, for each kind of move that is allowed."""
        return {"forward": [True], "backward": [False], "both": [False, True]}[self.direction]

    @property
    def measure(self) -> str:
        """What ranks whole models. Tests only rank moves."""
        return "AIC" if self.criterion == "aic" else "BIC"

    def penalty(self, total: float) -> float:
        return 2 if self.criterion == "aic" else math.log(total)

    def title(self, is_exhaustive: bool = False, space: str | None = None) -> str:
        way = "Stepwise" if self.direction == "both" else self.direction.capitalize()
        by = f"tests at {self.alpha:g}" if self.criterion == "test" else self.measure
        return (
            f"{'Exhaustive' if is_exhaustive else way} search of {space or self.space} models, by "
            f"{by}"
        )
