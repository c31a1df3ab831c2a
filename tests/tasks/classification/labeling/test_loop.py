"""What a round of `selftrain label` asks and says, and what `run` and `export` make of its labels."""

import json
import re

import in_process
import numpy as np
import pandas as pd
import pytest
import samples
import tiny_encoders
from labeler import Labeler, clusters
from PIL import Image

from selftrain.core.errors import UserError
from selftrain.core.streams import stream_key
from selftrain.io.formats import ReadOptions
from selftrain.io.images import remembered
from selftrain.io.loader import load_dataset
from selftrain.io.split import split_of
from selftrain.pipeline.config.yaml_file import read as read_config
from selftrain.stats.estimates import Estimate
from selftrain.tasks.classification.labeling.advice import Outcome

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares", "one_fold")


def answered(user, only=in_process.TO_FIGURES):
    in_process.run(user.folder, {"d": user.entry}, only=only)
    return json.loads((user.folder / "results/d/answer.json").read_text())


def test_from_a_bare_file_to_an_exported_model(tmp_path):
    table, truth = clusters()
    user = Labeler(tmp_path, table, truth)
    said = in_process.command(tmp_path, "init", "--data", "d.csv", "--target", "animal", "--force")
    assert "no column 'animal'" in said and said.endswith("then: selftrain label\n")
    user.configure(read_config(tmp_path / "config.yaml")["experiments"]["d"] | {"trials": 2})
    with pytest.raises(UserError, match=r"no row has a label.*`selftrain label`"):
        in_process.plan(tmp_path, {"d": user.entry})
    first = user.label()
    assert (first["labels"], first["metric"], first["score"], first["interval"]) == (
        0,
        "accuracy",
        None,
        None,
    )
    rounds = [user.answer() for _ in range(3)]
    assert [said["labels"] for said in rounds] == [20, 40, 60] and set(
        user.read("to_label").suggestion
    ) <= set(truth)

    answer = answered(user, in_process.TO_REPORT)
    assert (answer["measured_on"], answer["N"], answer["M"], answer["warnings"]) == ("pool", 45, 240, [])
    assert "the 15 rows drawn at random" in answer["findings"][1]
    by_round = pd.read_csv(tmp_path / "results/d/rounds.csv")
    assert by_round.score.tolist() == pytest.approx([said["score"] for said in rounds])
    assert answer["acceptance"][0]["right"] == pytest.approx(answer["score"], abs=1e-6)
    page = (tmp_path / "results/report.html").read_text()
    assert "after each round of labeling" in page and "Confidence of at least" in page

    in_process.command(tmp_path, "export", "d", "model")
    assert answer["findings"][0].partition(":")[0] in (tmp_path / "model/README.md").read_text()
    predicted = pd.read_csv(tmp_path / "model/predictions.csv")
    assert sorted([*predicted.id, *user.read("labels").id.astype(int)]) == list(range(1, 301))
    accuracy = np.mean(predicted.label == truth[predicted.id - 1])
    assert accuracy > 0.85 and all(
        low < accuracy < high for low, high in (rounds[-1]["interval"], answer["score_interval"])
    )
    in_process.command(tmp_path, "export", "d", "model", "--force")
    assert not any(in_process.pending(tmp_path).values())

    user.answer()
    assert "a changed file: d.labels.csv" in in_process.command(tmp_path, "export", "d", "model", "--force")
    assert len(pd.read_csv(tmp_path / "model/predictions.csv")) == 220


def test_only_the_random_rows_score_and_the_choice_never_sees_their_labels(tmp_path):
    user = Labeler(tmp_path, *clusters())
    honest = user.loop(2)[-1]
    labels, asked = user.read("labels"), user.read("to_label")
    is_random = labels.drawn == "random"
    user.write("labels", labels.assign(label=labels.label.mask(is_random, "cat")))
    spoiled = user.label()
    assert user.read("to_label").equals(asked)
    assert honest["score"] >= 0.8 and spoiled["score"] == pytest.approx(
        (labels.label[is_random] == "cat").mean(), abs=0.2
    )
    assert spoiled["score"] < honest["score"]

    data = load_dataset(ReadOptions(dataset=tmp_path / "d.csv", labels_file=tmp_path / "d.labels.csv"))
    for trial in range(2):
        rows = split_of(data, stream_key(0, trial, "split"), held_out=10, N=30)
        assert set(rows.test + 1) == set(labels.id[is_random].astype(int))
        assert set(rows.labeled + 1) == set(labels.id[~is_random].astype(int))


def test_the_datas_own_labels_set_the_metric_for_good_and_test_until_enough_are_drawn(tmp_path):
    table, truth = clusters(shares=(3, 1))
    user = Labeler(tmp_path, table.assign(label=np.where(table.index < 60, truth, "")), truth)
    user.configure(user.entry | {"algorithm": "weighted", "model": "lda", "M": 100})
    assert user.label()["labels"] == 60 and answered(user)["metric"] == "balanced_accuracy"
    assert "`algorithm: auto`" in user.answer("--rows", "60")["warnings"]
    assert answered(user)["measured_on"] == "test rows"
    said, answer = user.answer(), answered(user)
    assert said["metric"] == answer["metric"] == "balanced_accuracy" and answer["measured_on"] == "pool"


def test_labels_that_are_all_random_both_train_and_score(tmp_path):
    table, truth = clusters()
    user = Labeler(tmp_path, table, truth)
    user.write("labels", pd.DataFrame({"id": range(1, 41), "label": truth[:40], "drawn": "random"}))
    answer = answered(user)
    assert (answer["N"], answer["measured_on"]) == (30, "test rows") and answer["score"] > 0.7
    assert "going by the 20 labels" in in_process.command(tmp_path, "label")


def test_a_class_that_only_a_round_found_raises_no_false_warning(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=200)
    table = pd.DataFrame((rng.normal(size=(20, 8))[y] + 0.3 * rng.normal(size=(200, 8))).round(6)).add_prefix(
        "x"
    )
    user = Labeler(tmp_path, table, [f"c{label}" for label in y])
    (said,) = user.loop(1)
    assert "More classes are likely" in said["advice"] and said["warnings"] == ""
    assert set(answered(user)["warnings"]) <= {"unseen_classes"}


def test_no_row_and_no_duplicate_is_asked_for_twice_until_none_is_left(tmp_path):
    table, truth = clusters(25)
    user = Labeler(tmp_path, pd.concat([table] * 3), np.tile(truth, 3))
    rounds = user.loop(3, "--rows", "10")
    assert [(said["labels"], said["asked"]) for said in rounds] == [(10, 10), (20, 5), (25, 0)]
    assert user.read("labels").key.is_unique and "No row is left" in rounds[-1]["advice"]
    assert rounds[-1]["interval"][1] == 1 and user.label()["labels"] == 25


def test_a_test_file_scores_a_loop_that_began_without_labels(tmp_path):
    user = Labeler(tmp_path, *clusters(100), test="test.csv")
    table, truth = clusters(40, seed=1)
    table.assign(label=truth).to_csv(tmp_path / "test.csv", index=False)
    user.loop(1)
    answer = answered(user)
    assert (answer["measured_on"], answer["N"]) == ("test rows", 20) and answer["score"] > 0.7


def outcome(counts, score):
    counts = np.array(counts)
    return Outcome(
        counts,
        counts // 4,
        1000,
        "accuracy",
        False,
        Estimate(score, 0, 1),
        Estimate(),
        counts.sum() // 4,
        [],
        asked=20,
    )


@pytest.mark.parametrize(
    ("counts", "score", "words"),
    [
        ([20], 1.0, "Only one class .* worth it"),
        ([20, 20], 1.0, "no sign of another.* worth it"),
        ([40, 40], 0.75, "worth it: 20 more labels may add 2.2 points"),
        ([40, 40], 1.0, "worth it"),
        ([80, 80], 1.0, "unlikely to pay"),
        ([400, 400], 0.75, "unlikely to pay"),
        ([400, 400, 1], 0.99, "More classes are likely.*`metric: balanced_accuracy`.* worth it"),
    ],
)
def test_the_advice(counts, score, words):
    assert re.search(words, " ".join(outcome(counts, score).advice))


def test_pictures_get_a_page_and_keep_their_labels_when_they_move(tmp_path, monkeypatch):
    x, y = samples.pictures(30)
    (tmp_path / "d").mkdir()
    for row, pixels in enumerate(x):
        Image.fromarray(pixels).save(tmp_path / "d" / f"<b>{row}.png")
    truth = {f"<b>{row}.png": f"<i>{label}" for row, label in enumerate(y)}
    in_process.command(tmp_path, "init", "--data", "d")

    def answer(known):
        sheet = pd.read_csv(tmp_path / "d.to_label.csv")
        sheet.assign(label=sheet.id.map(known)).to_csv(tmp_path / "d.to_label.csv", index=False)
        return in_process.command(tmp_path, "label", "--rows", "8")

    assert "d.to_label.html shows the pictures" in in_process.command(tmp_path, "label", "--rows", "8")
    with monkeypatch.context() as patch:
        patch.setattr(remembered, "stacked", None)  # no picture is decoded again
        answer(truth)
    page = (tmp_path / "d.to_label.html").read_text()
    assert page.count("data:image/jpeg") == page.count("perhaps &lt;i&gt;") == 8 and "<b><b>" not in page

    for file in list((tmp_path / "d").iterdir()):
        file.rename(file.with_name(f"new{file.name}"))
    assert "warning" not in answer(truth)
    labels = pd.read_csv(tmp_path / "d.labels.csv")
    assert len(labels) == 16 and labels.id.str.removeprefix("new").map(truth).equals(labels.label)


def test_texts_are_embedded_once_for_all_rounds(tmp_path, monkeypatch):
    tiny_encoders.text_encoder(tmp_path / "words")
    table = pd.DataFrame(
        {"text": [f"{('dull', 'great')[row % 2]} film {row} of {row * 7}" for row in range(40)]}
    )
    user = Labeler(tmp_path, table, np.array(["bad", "good"] * 20), by="text", encoder="words")
    user.label("--rows", "8")
    monkeypatch.setattr("selftrain.semi_supervised.encoders.network.embed", None)
    assert user.answer()["labels"] == 8 and answered(user)["measured_on"] == "pool"


@pytest.mark.parametrize(
    ("experiments", "words", "cause"),
    [
        ({"a": {"d": 4, "K": 2, "N": 9, "M": 0}}, [], "no experiment with task: classification"),
        ({"a": samples.task(), "b": samples.task()}, [], "one of: a, b"),
        ({"pets": samples.task()}, ["pest"], "Did you mean pets"),
        ({"a": samples.task(["digits", "data.csv"])}, [], "one `dataset`"),
        ({"a": samples.task(labels_file="data.csv")}, [], "a label file for its data"),
        ({"a": samples.task(target="labl")}, [], "Did you mean 'label'"),
    ],
)
def test_what_cannot_be_labeled_is_refused(tmp_path, experiments, words, cause):
    (tmp_path / "data.csv").write_text("x,label\n1.5,\n2.5,\n")
    (tmp_path / "config.yaml").write_text(json.dumps({"experiments": experiments}))
    with pytest.raises(UserError, match=cause):
        in_process.command(tmp_path, "label", *words)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml", "data.csv"]
