import json
from decimal import Decimal

import numpy as np

import loglin as ll


def test_a_df_of_more_digits_than_python_converts():
    labels = np.arange(200) % 100
    fit = ll.fit(".", {f"v{at}": np.roll(labels, at) for at in range(2200)})
    assert fit.df == 100**2200 - 2200 * 99 - 1
    assert Decimal(json.loads(json.dumps(fit.to_dict()))["df"]) == fit.df
    assert "e+4400" in str(fit)
