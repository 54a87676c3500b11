"""What a search is asked to do."""

import math
from dataclasses import dataclass
from numbers import Real

from loglin.core.errors import LoglinError, require_choice, require_whole
from loglin.core.words import counted
from loglin.selection.spaces import SPACES

# Beyond this, there are so many pairs that BIC joins some of them by chance.
FEW_VARIABLES = 10
N_RUNNERS_UP = 5
CAUTION = "The model was chosen on these data, so its own p-values and intervals are optimistic."
_MEASURES = {"bic": "BIC", "aic": "AIC", "ebic": "extended BIC", "test": "BIC"}


@dataclass(frozen=True)
class Plan:
    space: str
    direction: str
    criterion: str | None
    """None until the data are known, if it is left to the default."""
    alpha: float
    max_clique: int | None = None
    is_survey: bool = False

    def __post_init__(self) -> None:
        require_choice("space", self.space, SPACES)
        require_choice("direction", self.direction, ("forward", "backward", "both"))
        if self.criterion is not None:
            require_choice("criterion", self.criterion, _MEASURES)
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise LoglinError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        if self.is_survey and self.criterion in ("bic", "ebic"):
            raise LoglinError(
                "BIC needs a likelihood, which a survey lacks. "
                'Give criterion="test", or criterion="aic" for the design-based AIC.'
            )
        require_whole("max_clique", self.max_clique, 2)

    @property
    def sides(self) -> list[bool]:
        """Whether the moves add, for each kind of move that is allowed."""
        return {"forward": [True], "backward": [False], "both": [False, True]}[self.direction]

    @property
    def measure(self) -> str:
        """The name of the criterion that ranks whole models. Tests only rank moves."""
        return "design-based AIC" if self.is_survey else _MEASURES[self.criterion or "bic"]

    def penalty(self, total: float) -> float:
        return 2 if self.criterion == "aic" else math.log(total)

    def edge_penalty(self, n_variables: int) -> float:
        """What the extended BIC adds for each edge, as the price of picking it from all pairs."""
        n_pairs = max(math.comb(n_variables, 2), 1)
        return 2 * math.log(n_pairs) if self.criterion == "ebic" else 0

    def notes(self, n_variables: int) -> list[str]:
        """How an information criterion treats the number of pairs, where that matters."""
        pairs = counted(math.comb(n_variables, 2), "pair")
        if self.criterion == "ebic":
            return [
                f"The extended BIC adds {self.edge_penalty(n_variables):.1f} to BIC for each edge, "
                f"so that hardly any of the {pairs} is joined by chance."
            ]
        if self.criterion == "test" or self.is_survey or n_variables <= FEW_VARIABLES:
            return []
        return [
            f"Among {pairs}, {self.measure} admits some edges by chance. The default criterion, "
            "the extended BIC, guards against that."
        ]

    def title(self, is_exhaustive: bool = False, space: str | None = None) -> str:
        way = "Stepwise" if self.direction == "both" else self.direction.capitalize()
        way = "Exhaustive" if is_exhaustive else way
        tests = "Rao-Scott tests" if self.is_survey else "tests"
        by = f"{tests} at {self.alpha:g}" if self.criterion == "test" else self.measure
        return f"{way} search of {space or self.space} models, by {by}"
