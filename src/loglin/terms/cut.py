"""`cut(x, 24, 26)`: a factor of intervals, each of which includes its lower end."""

from itertools import pairwise

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.terms.base import RowData, State
from loglin.terms.transform import Transform, value_text


class Cut(Transform):
    constants = ("point",)
    repeats_last_constant = True

    def check(self) -> None:
        if any(low >= high for low, high in pairwise(self.atom.constants)):
            raise LoglinError("The points of cut() must rise. List each once, lowest first.")

    def learn(self, data: RowData) -> State:
        points = self.atom.constant_texts
        inner = (f"{low} to <{high}" for low, high in pairwise(points))
        levels = [f"<{points[0]}", *inner, f"{points[-1]}+"]
        x, _ = data.fitted(self.argument(data))
        first, last = np.searchsorted(self.atom.constants, [x.min(), x.max()], side="right")
        if first == last:
            least, most = (value_text(end, self.is_date(data)) for end in (x.min(), x.max()))
            raise LoglinError(
                f"{self.atom.name} puts every row in one interval, {levels[first]}. Its numbers "
                f"are the points to cut at: choose them between {least} and {most}."
            )
        return {"levels": levels}

    def columns(self, state: State, data: RowData) -> Factor:
        x = self.argument(data)
        codes = np.searchsorted(self.atom.constants, x, side="right")
        codes[np.isnan(x)] = -1
        return Factor(codes, state["levels"], ordered=True)
