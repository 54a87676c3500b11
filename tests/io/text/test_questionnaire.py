import pytest
from reading import cells_of, counts_of, refused

IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("id", "QID1", "QID2")) + "\n"
HEADERS = {
    "identifiers": f'id,Q1,Q2\nWho,"Do you cycle,\nat all",Site\n{IDS}',
    "restated names": "RecordedDate,Q1,Q2\nRecorded Date,Cycling,Site\n",
    "questions": "id,Q1,Q2\nWho,Do you cycle?,Which site?\n",
    "old Qualtrics": "V1,Q1,Q2\nResponseID,Cycling,Site\n",
    "SurveyMonkey": "Respondent ID,Q1,Q2\n,Response,Response\n",
}


def answers(n_rows):
    return "".join(f"{100 + i},{('Yes', 'No')[i % 2]},A\n" for i in range(n_rows))


@pytest.mark.parametrize("n_rows", [4, 400])
@pytest.mark.parametrize("header", HEADERS)
def test_wording_is_no_answer(export, header, n_rows):
    path = export(HEADERS[header] + answers(n_rows))
    assert cells_of(path, "Q1 Q2", False) == {"No A": n_rows / 2, "Yes A": n_rows / 2}
    assert counts_of(path, "Q1", False).notes


def test_options_name_the_columns_of_a_question(export):
    path = export("ID,Sex,You use,\n,Response,Bus,Car\n1,F,Bus,\n2,M,Bus,Car\n3,F,,Car\n4,F,,Car\n")
    assert cells_of(path, ["Sex", "You use / Car"], False) == {"F Car": 2, "M Car": 1}


def test_options_without_a_column_of_identifiers(export):
    assert cells_of(export("a,b\nResponse,Response\nx,u\ny,u\nx,u\n")) == {"x u": 2, "y u": 1}


@pytest.mark.parametrize("missing", [None, ["-99"]])
def test_a_doubtful_second_row_is_named(export, missing):
    with refused("(Line|Row) 2 has 'Who'"):
        cells_of(export("id,Q1,Q2\nWho,Cycling,Site\n" + answers(20)), "Q1", missing=missing)


def test_a_first_record_may_be_all_missing_values(export):
    path = export("a,b\nskip,skip\n" + "1,2\n2,2\n" * 9)
    assert cells_of(path, missing=["skip"]) == {"1 2": 9, "2 2": 9}


@pytest.mark.parametrize(
    ("header", "first", "other"),
    [
        ("g,outcome", "High dose,Lost to follow up", "A,ok"),
        ("g,outcome", "G 1,Died", "G 2,Lived"),
        ("g,result", "g,cured", "control,ill"),
        ("g,comment,vote", "Other,Why do you ask?,Green", "F,,Red"),
        ("g,dose", "<1,none", "2,3"),
    ],
)
def test_a_first_record_may_be_unlike_all_others(export, header, first, other):
    path = export(f"{header}\n{first}\n" + f"{other}\n" * 30)
    assert cells_of(path, "g", False) == {first.split(",")[0]: 1, other.split(",")[0]: 30}
