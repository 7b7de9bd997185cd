import numpy as np
import pytest
from synthetic import random_rows


@pytest.mark.parametrize("density", [0, 0.3])
def test_places_agree_with_a_dict_also_for_later_items(density):
    rows = random_rows(0, 30, 20, density)
    places = {pair: place for place, pair in enumerate(zip(rows.users.tolist(), rows.items.tolist()))}
    users, items = np.indices((30, 45)).reshape(2, -1)
    expected = [places.get(pair, -1) for pair in zip(users.tolist(), items.tolist())]
    assert rows.places_of(users, items).tolist() == expected
