"""The data files of `fixtures/numbers/every_setting.yaml`. NumPy keeps RandomState's draws for ever."""

import numpy as np
import pandas as pd


def write_inputs(folder):
    random = np.random.RandomState(0)
    _arrays(folder, random)
    _spelled_tables(folder, random)
    _visits(folder, random)
    _reviews(folder, random)
    _picked(folder, random)
    _overlapping(folder, random)


def _arrays(folder, random):
    y = np.resize([0, 0, 1, 1, 1, 2], 400)
    np.savez(folder / "blobs.npz", x=random.normal(size=(3, 6))[y] + random.normal(size=(400, 6)), y=y)
    y = y[:160]
    wide = 0.25 * random.normal(size=(3, 320))[y] + random.normal(size=(160, 320))
    np.savez(folder / "embedding.npz", x=wide, y=y)
    np.savez(folder / "counts.npz", x=np.maximum(wide.round(), 0), y=y)
    y = np.arange(48) % 2
    pixels = random.randint(0, 200, (48, 8, 8, 3)) + 30 * y[:, None, None, None]
    np.savez(folder / "pictures.npz", x=pixels.astype(np.uint8), y=y)


def _spelled_tables(folder, random):
    """Without a header, in Windows-1251, with decimal commas and the day first."""
    words = ["рано", "поздно", "быстро", "тихо"]
    for name, labels in (("export.txt", [0, 1, -1] * 14), ("more.txt", [-1] * 12), ("held.txt", [0, 1] * 10)):
        lines = []
        for label in labels:
            weight = f"{random.normal(5 + label):.3f}".replace(".", ",")
            day = f"{random.randint(1, 13):02}/{random.randint(1, 13):02}/2024"
            note = " ".join(random.choice(words[label == 1 :], 4))
            lines.append(f"{weight};{day};{random.randint(3)};{note};{label}\n")
        (folder / name).write_text("".join(lines), "cp1251")


def _visits(folder, random):
    """Thirty patients with four rows each, and a labels file for thirty of those rows."""
    patient = np.repeat(np.arange(30), 4)
    y = patient % 2
    table = pd.DataFrame(random.normal(y[:, None], size=(120, 3)).round(3), columns=["a", "b", "c"])
    table = table.assign(patient=[f"P{number}" for number in patient], day=random.permutation(120))
    table.assign(label=np.where(patient < 22, np.array(["ill", "well"])[y], "")).to_csv(
        folder / "visits.csv", index=False
    )
    asked = [
        f"{row},{('ill', 'well')[y[row - 1]]},{('chosen', 'random')[row % 4 > 0]}" for row in range(89, 121)
    ]
    (folder / "asked.csv").write_text("\n".join(["id,label,drawn", *asked[:30]]))


def _reviews(folder, random):
    kinds = ["dull", "great"] * 24
    texts = [" ".join([kind, *map(str, random.randint(20, size=4))]) for kind in kinds]
    table = pd.DataFrame({"text": texts, "stars": random.normal(size=48).round(2), "label": kinds})
    table.to_csv(folder / "reviews.csv", index=False)


def _picked(folder, random):
    """Twenty labels of each class, and a pool that is mostly one class. Also texts without spaces."""
    y = np.append(np.arange(60) % 3, random.choice(3, 100, p=[0.7, 0.2, 0.1]))
    for name, width, spread in (("picked.npz", 5, 1.5), ("picked-wide.npz", 520, 0.3)):
        x = spread * random.normal(size=(3, width))[y] + random.normal(size=(160, width))
        np.savez(folder / name, x=x, y=np.where(np.arange(160) < 60, y, -1))
    words = ["发票", "退款", "今天", "还是", "包裹", "快递"]
    texts = ["".join(random.choice(words[2 * (row % 2) :][:4], 6)) for row in range(48)]
    pd.DataFrame({"text": texts, "label": np.arange(48) % 2}).to_csv(folder / "chinese.csv", index=False)


def _overlapping(folder, random):
    """Unequal counts of labels, of classes that a classifier confuses, and a pool with other shares."""
    y = np.append(np.resize([0, 1, 1, 2, 2], 60), random.choice(3, 200, p=[0.7, 0.2, 0.1]))
    for name, width, spread in (("overlap.npz", 5, 1.0), ("overlap-wide.npz", 320, 0.22)):
        x = spread * random.normal(size=(3, width))[y] + random.normal(size=(260, width))
        np.savez(folder / name, x=x, y=np.where(np.arange(260) < 60, y, -1))
