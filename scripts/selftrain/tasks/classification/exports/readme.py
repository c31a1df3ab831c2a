"""What an export's README says of how to use it."""

import math
import platform
from importlib.metadata import version

from selftrain.io.schema import Schema

HEADING = "# Exported model"


def usage(schema: Schema, *, neural: bool, preprocessed: bool, encoder: str | None) -> list[str]:
    if schema.table:
        kinds = [f"`{column.name}` ({column.kind})" for column in schema.table.columns]
        rows = (
            f"a DataFrame with the columns {', '.join(kinds)}, in any order; others are ignored, and values "
            "may be missing. Cells may be as `pandas.read_csv` gives them for a file like the training "
            "file, or clean numbers, with dates as days since 1970. An unknown category raises a warning"
        )
    elif encoder:
        rows = "a list of pictures: their paths, uint8 arrays, or Pillow's images"
    elif preprocessed:
        rows = f"an array (rows, {math.prod(schema.shape)})"
        if schema.kind == "images":
            rows += f", of images {schema.shape} flattened"
    else:
        rows = f"a uint8 array (rows, {', '.join(map(str, schema.shape))})"
    if not neural:
        code = ["import joblib", "", 'labels = joblib.load("model.joblib").predict(rows)']
    else:
        code = ["import json", "import torch", ""]
        if preprocessed:
            code.insert(2, "import joblib")
            code.append('rows = joblib.load("preprocessing.joblib").transform(rows).astype("float32")')
        code += [
            'logits = torch.export.load("model.pt2").module()(torch.from_numpy(rows))',
            'classes = json.load(open("classes.json"))',
            "labels = [classes[i] for i in logits.argmax(1)]",
        ]
    needed = {
        "scikit-learn": preprocessed,
        "pandas": schema.table,
        "torch": neural or encoder,
        "transformers": encoder,
        "sentence-transformers": encoder,
        "pillow": encoder,
    }
    libraries = [f"{name} {version(name)}" for name, used in needed.items() if used]
    return [
        "`selftrain predict THIS_FOLDER DATA --out labels.csv` reads a raw file or folder as the training "
        "data was read.",
        *([f"It needs the encoder `{encoder}`, which is not in this folder."] if encoder else []),
        f"Without selftrain, use this code. `rows` is {rows}.",
        "\n".join(["```python", *code, "```"]),
        f"Saved with Python {platform.python_version()}, {', '.join(libraries)}. "
        "`confidence` is the chance that a label is right, as estimated from held-out labels. `unusual` "
        "marks a row that is far from the training rows, whose label and confidence say little.",
    ]
