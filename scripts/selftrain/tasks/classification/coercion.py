"""Steps that let an exported model take a table as `pandas.read_csv` gives it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from selftrain.data.tables.columns import FALSE, TRUE


def coerced(table: pd.DataFrame, transformer: Any) -> Any:
    """`transformer`, behind steps that give each column the type that it has in `table`.

    pandas guesses types from the rows at hand, so a text column may come as numbers, or as NaN alone.
    The steps are pandas' own methods, as a function of ours could not be loaded without this package.
    """
    numeric = [name for name, column in table.items() if column.dtype.kind == "f"]
    truths = {
        spelling: float(word in TRUE)
        for word in (*TRUE, *FALSE)
        for spelling in (word, word.capitalize(), word.upper())
    }
    binary = {name: truths for name in numeric if table[name].dropna().isin([0, 1]).all()}
    text = pd.Series([""]).dtype.name  # "str" from pandas 3 on; before that it would spell NaN out
    types = {name: np.float32 if name in numeric else text for name in table}
    steps = [FunctionTransformer(pd.DataFrame.replace, kw_args={"to_replace": binary})] * bool(binary)
    steps.append(FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": types}))
    return make_pipeline(*steps, transformer)
