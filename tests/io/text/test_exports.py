"""Made-up numbers, in the layouts of statistical offices and of R."""

import pytest
from reading import cells_of

CROSSTABS = {
    "totals first, and notes": (
        "Población,,,\nUnidades: Personas,,,\n,,,\n ,Ambos sexos,M,F\nTotal,426,210,216\n"
        "   North,255,120,135\n   South,171,90,81\n,,,\nNotas:,,,\n1) Provisional,,,\n"
    ),
    "settings, flags and a legend": (
        "Dataset: ,Population,,,\n,,,,\nUnit of measure,,Number,,\n,,,,\nSEX,M,,F,\n"
        "GEO (Labels),,,,\nNorth,120,b,135,\nSouth,90,,81,p\n,,,,\nSpecial value,,,,\n"
        ":,not available,,,\n"
    ),
    "a spacer column": (
        "Dataset: People,,,\nGender,,M,F\nArea,,,\nNorth,,120,135\nSouth,,90,81\n"
        "Data extracted on 01 Mar 2024,,,\nLegend:,,,\nc:,Confidential,,\n"
    ),
    "the row heading below": ",M,F\nArea,,\nNorth,120,135\nSouth,90,81\n",
    "a spanning heading": ",Gender,\nArea,M,F\nNorth,120,135\nSouth,90,81\n",
}


@pytest.mark.parametrize("layout", CROSSTABS)
def test_the_cross_tabs_of_offices(export, layout):
    cells = cells_of(export(CROSSTABS[layout]), across="gender")
    assert cells == {"North M": 120, "North F": 135, "South M": 90, "South F": 81}


@pytest.mark.parametrize("variables", ["Sex", "Sex Year"])
def test_subtotals_marked_in_a_column_of_notes(export, variables):
    path = export(
        "Notes,Sex,Year,Deaths,Rate\n,F,2001,121,1.3\n,F,2002,133,1.4\nTotal,F,,254,1.35\n"
        ',M,2001,144,1.6\n,M,2002,157,1.7\nTotal,M,,301,1.65\nTotal,,,555,1.5\n"---"\n'
        '"Dataset: made up, 1999-2020"\n"Group By: Sex; Year"\n"---"\nCaveats:\n"1. Few"\n'
    )
    assert sum(cells_of(path, variables, "Deaths").values()) == 555


FLAT_TABLES = {
    "quoted": """\
                 "Survived" "No" "Yes"
"Class" "Sex"
"1st"   "Male"               118    62
        "Female"               4   141
"2nd"   "Male"               154    25
        "Female"              13    93
""",
    "printed": """\
             Survived  No Yes
Class Sex
1st   Male            118  62
      Female            4 141
2nd   Male            154  25
      Female           13  93
""",
    "as CSV": (
        '"","","Survived","No","Yes"\n"Class","Sex","","",""\n"1st","Male","",118,62\n'
        '"","Female","",4,141\n"2nd","Male","",154,25\n"","Female","",13,93\n'
    ),
}


@pytest.mark.parametrize("layout", FLAT_TABLES)
def test_flat_tables(write, layout):
    cells = cells_of(write(FLAT_TABLES[layout]), "Class Sex Survived", across="Survived")
    assert (sum(cells.values()), cells["1st Female Yes"], cells["2nd Male No"]) == (610, 141, 154)


def test_a_flat_table_with_two_variables_across(write):
    path = write(
        "             Age      Child     Adult\n"
        "             Survived    No Yes    No Yes\n"
        "Class Sex\n"
        "1st   Male                0   5   118  57\n"
        "      Female              0   1     4 140\n"
        "2nd   Male                0  11   154  14\n"
        "      Female              0  13    13  80\n"
    )
    cells = cells_of(path, "Sex Age Survived", across=["Age", "Survived"])
    assert (sum(cells.values()), cells["Female Child Yes"]) == (610, 14)
