"""Small data sets to try loglin on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from loglin.core.labels import match_name

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["describe", "load", "names", "path"]

_DESCRIPTIONS = {
    "admissions": (
        "Made-up monthly hospital admissions among so many people over eight years (time), with "
        "the month of the year, and whether a smoking ban was in force. "
        "Source: simulated for this manual."
    ),
    "crabs": (
        "173 female horseshoe crabs, one to a row: the number of satellite males (sat), whether "
        "there were any (y), weight in kg, shell width in cm, and codes for color and for the "
        "state of the spines. Source: Brockmann (1996), as printed by Agresti."
    ),
    "death_penalty": (
        "674 defendants in Florida murder cases, counted (Freq) by death sentence (DeathPen) and "
        "by the race of the Defendant and of the Victim. "
        "Source: Radelet and Pierce (1991), as printed by Agresti."
    ),
    "doctors": (
        "Coronary deaths of male British doctors, and their years at risk, by age and by whether "
        "each was a smoker. Source: Doll and Hill (1966), as printed by Breslow (1985)."
    ),
    "erikson": (
        "16,297 men of England and Wales, France and Sweden (country), counted (Freq) by their "
        "father's class (origin) and their own (destination). "
        "Source: Erikson, Goldthorpe and Portocarero (1982), as printed by Hauser (1984)."
    ),
    "four_cycle": (
        "Simulated counts (Freq) of four binary variables, x1 to x4, for the smallest graphical "
        "model that is not decomposable. Source: Evans (2020)."
    ),
    "infections": (
        "Made-up infections in so many patient days, by quarter, in four wards of each of 12 "
        "hospitals, and whether the ward used a checklist. Source: simulated for this manual."
    ),
    "lung_cancer": (
        "Deaths of lung cancer patients, and their months at risk, by period of follow-up (time), "
        "histology and stage. Source: Holford (1980), as printed by Agresti."
    ),
    "role_conflict": (
        "216 students, counted (Freq) by whether in each of four dilemmas, A to D, they would keep "
        "to a rule (1) or favour a friend (2). Source: Stouffer and Toby (1951)."
    ),
    "smoking": (
        "A made-up survey of 827 adults, one to a row: 8 of the areas in each region were drawn, "
        "and each person has a weight, sex, age, education, whether they smoke (with some answers "
        "missing) and their visits to a doctor. Source: simulated for this manual."
    ),
    "three_lists": (
        "Cases in an outbreak of hepatitis A, counted (Freq) by whether each of three lists, E, Q "
        "and P, has them. The number on no list is unknown. Source: Chao and others (2001)."
    ),
    "wafers": (
        "450 semiconductor wafers, counted by their quality and by whether particles were found "
        "on the die that made them. Source: Hall (1994), as printed by Faraway."
    ),
}


def names() -> tuple[str, ...]:
    """Return the names of the examples."""
    return tuple(_DESCRIPTIONS)


def describe(name: str) -> str:
    """Return what the example `name` holds, and where it comes from."""
    return _DESCRIPTIONS[_known(name)]


def path(name: str) -> Path:
    """Return the path of the CSV file of the example `name`."""
    return Path(__file__).with_name(f"{_known(name)}.csv")


def load(name: str) -> pd.DataFrame:
    """Return the example `name` as a pandas frame."""
    import pandas as pd

    return pd.read_csv(path(name))


def _known(name: str) -> str:
    return match_name(name, names(), "example")
