import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.kernels.id_table import LONG_LIST, IdTable

IDS = st.text("a\0é\uffff😀", max_size=3)


@given(st.lists(IDS, unique=True, max_size=60), st.lists(IDS))
def test_every_way_of_finding_ids_agrees_with_a_list(known, asked):
    expected = [known.index(wanted) + 1 if wanted in known else 0 for wanted in asked]
    vocabulary, in_pieces = Vocabulary(known), pa.chunked_array([asked[:1], asked[1:]], pa.string())
    assert [vocabulary._search(wanted) for wanted in asked] == expected
    for finder in vocabulary, IdTable(vocabulary):
        assert finder.encode(asked).tolist() == finder.encode(in_pieces).tolist() == expected


def test_a_remembered_list_may_be_changed_in_place():
    ids = [str(number) for number in range(LONG_LIST)]
    table = IdTable(Vocabulary(ids))
    table.encode(ids)[:] = 0
    assert table.encode(ids).tolist() == list(range(1, LONG_LIST + 1))
    ids[-1] = "unknown"
    assert table.encode(ids).tolist() == [*range(1, LONG_LIST), 0]
