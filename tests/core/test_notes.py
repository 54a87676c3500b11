import pickle

import loglin as ll
from loglin.core.notes import Kind, Note, of_kind, without_kind


def test_a_note_is_text_that_keeps_its_kind_and_values():
    [note] = pickle.loads(pickle.dumps([Note("Too wide.", Kind.OVERDISPERSED, dispersion=3)]))
    assert (note, note.kind, note.values) == ("Too wide.", Kind.OVERDISPERSED, {"dispersion": 3})
    assert without_kind([note, "Too wide."], Kind.OVERDISPERSED) == ("Too wide.",)


def test_notes_are_found_by_kind_whatever_the_columns_are_called(crabs):
    named = crabs.assign(overdispersed=crabs.width, again=crabs.width)
    notes = ll.glm("y ~ again + overdispersed", named).notes
    assert ("overdispersed" in notes[0], of_kind(notes, Kind.OVERDISPERSED)) == (True, [])
    fit = ll.glm("sat ~ width", crabs)
    [note] = of_kind(fit.notes, Kind.OVERDISPERSED)
    assert note.values["dispersion"] == fit.pearson / fit.df
