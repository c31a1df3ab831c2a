import base64
import dataclasses
import io
import json
import math
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import made_up
import pandas as pd
import pytest
import yaml
from PIL import Image

from selftrain.core.status import Status
from selftrain.io.csv_file import write_csv
from selftrain.plots.previews import LARGE, SMALL
from selftrain.report.page.excerpts import MOST_COLUMNS, MOST_ROWS
from selftrain.report.page.render import PublishedCube, render
from selftrain.report.sections import Narrative
from selftrain.report.studies import StudyReport
from selftrain.stats.claims import Claim, Verdict
from selftrain.stats.summary import as_table, summarize

CLAIM = Claim(
    id="more-data",
    source="Fig. 5",
    claim="Error falls with M",
    verdict=Verdict.CONDITIONAL,
    condition="only at small steps",
    measure="log ratio",
    effect=-0.51234,
    ci_low=-0.61234,
    ci_high=-0.41234,
    trials=1000,
    rule="below zero",
    control="noise: 0.1; frozen: 0.2",
    note="A remark.",
)


class Element:
    def __init__(self, tag, attrs=()):
        self.tag, self.attrs, self.children = tag, dict(attrs), []

    def all(self, tag=None, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                if tag in (None, child.tag) and kind in (None, child.attrs.get("class")):
                    found.append(child)
                found += child.all(tag, kind)
        return found

    @property
    def raw(self):
        return "".join(child if isinstance(child, str) else child.raw for child in self.children)

    @property
    def text(self):
        return " ".join(self.raw.split())


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document")]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, attrs)
        self.open[-1].children.append(element)
        if tag not in ("meta", "link", "img"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def page(results, sections, studies=()):
    parser = Parser()
    parser.feed(render(results, sections, studies))
    (document,) = parser.open
    return document


def draw(folder, caption="Error against M.", size=(60, 40)):
    folder.mkdir(parents=True)
    Image.new("RGBA", size, "teal").save(folder / "error.png")
    (folder / "captions.json").write_text(json.dumps([{"name": "error", "caption": caption}]))


def publish(results, folder="demo", cube=None, findings=("More data helps.",), said=(), **figure):
    cube = made_up.teacher_student(M=[0, 400]) if cube is None else cube
    draw(results / folder / "figures", **figure)
    write_csv(as_table(summarize(cube)), results / folder / "summary.csv")
    return PublishedCube(folder, cube, Narrative(list(findings), **dict(said)))


def study(*claims, experiments=()):
    return StudyReport("paper", "The paper", list(claims), "paper/figures", list(experiments))


def cells(table):
    return [[cell.text for cell in row.all()] for row in table.all("tr")]


def test_one_sentence_and_one_figure_lead_and_all_but_three_findings_are_folded(tmp_path):
    section = publish(tmp_path, findings=list("abcdef"), said={"details": ["g"], "steps": ["Next: `x`."]})
    (article,) = page(tmp_path, [section]).all("article")
    parts = [child for child in article.children if isinstance(child, Element)]
    assert [part.tag for part in parts] == ["h2", "p", "figure", "ul", "p", *["details"] * 3]
    assert [part.text for part in (parts[1], parts[3], *parts[4].all("code"))] == ["a", "b c d", "x"]
    assert [item.text for item in parts[5].all("li")] == ["e", "f", "g"]


def test_a_term_is_explained_once_where_it_first_shows(tmp_path):
    said = {"terms": {"M": "rows", "λ, lam": "weight", "N": "labels", "d": "size"}, "details": ["At N."]}
    sections = [publish(tmp_path, name, findings=["Lam or lam.", "N, λ, s.d."], said=said) for name in "ab"]
    first, second = page(tmp_path, sections).all("article")
    assert [terms.text for terms in first.all("ul", "terms")] == ["lam: weight.", "M: rows.", "N: labels."]
    assert not second.all("ul", "terms")


def test_the_page_loads_nothing_and_every_link_leads_somewhere(tmp_path):
    draw(tmp_path / "paper/figures")
    sections = [publish(tmp_path, name) for name in ("demo", "demo/partial", "paper-a")]
    write_csv(pd.DataFrame({"a": [1]}), tmp_path / "demo/odd #1?.csv")
    document = page(tmp_path, sections, [study(CLAIM, experiments=["paper-a"])])
    assert not document.all("script")
    assert not any(word in document.all("style")[0].raw for word in ("url(", "@import"))
    assert [link.attrs["href"] for link in document.all("link")] == ["data:,"]
    assert [(i.attrs["src"][:11], i.attrs["alt"]) for i in document.all("img")] == [
        ("data:image/", "Error against M.")
    ] * 4
    ids = [element.attrs["id"] for element in document.all() if "id" in element.attrs]
    assert len(ids) == len(set(ids))
    for link in document.all("a"):
        target = link.attrs["href"]
        assert unquote(target[1:]) in ids if "#" in target else (tmp_path / unquote(target)).is_file()


def test_user_text_stays_text(tmp_path):
    text = '<script>"$x$" & {{ 1 }}</script>'
    cube = made_up.teacher_student(title=text, init=[text, "b"])
    cube.attrs |= {"notes": json.dumps([text]), "inputs": json.dumps({text: text}), "devices": text}
    words = {name: text for name, value in vars(CLAIM).items() if type(value) is str}
    report = StudyReport(text, text, [dataclasses.replace(CLAIM, **words)], "nowhere", [])
    document = page(
        tmp_path, [publish(tmp_path, cube=cube, findings=[text, f"`{text}`"], caption=text)], [report]
    )
    assert not document.all("script")
    assert document.all("img")[0].attrs["alt"] == text
    for tag in ("title", "h2", "li", "p", "figcaption", "td", "dd", "summary"):
        assert any(text in element.text for element in document.all(tag)), tag


def test_the_same_results_give_the_same_page_anywhere(tmp_path):
    section = publish(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert len({render(tmp_path / name, [section], [study(CLAIM)]) for name in "ab"}) == 1


def test_a_claim_shows_its_verdict_in_words_and_its_rule_on_expansion(tmp_path):
    failed = dataclasses.replace(CLAIM, verdict=Verdict.FAILS)
    document = page(tmp_path, [], [study(CLAIM, failed, failed)])
    headline = "Of the 3 claims that were tested, 1 holds under a condition and 2 do not hold."
    assert document.all("p", "headline")[0].text == headline
    claim = document.all("details", "claim")[0]
    assert claim.all("summary")[0].text == (
        "◐ Holds under a condition Error falls with M · Fig. 5 Condition: only at small steps "
        "-0.512 (95% interval -0.612 to -0.412) log ratio"
    )
    expanded = [entry.text for entry in claim.all("dd")]
    assert expanded == ["below zero", "noise: 0.1", "frozen: 0.2", "A remark.", "1,000", "more-data"]


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((math.nan, math.nan, math.nan), "not measured"),
        ((0.5, math.nan, math.nan), "0.5 (no interval)"),
        ((0.99432, 0.99421, 0.99443), "0.9943 (95% interval 0.9942 to 0.9944)"),
    ],
)
def test_an_effect_without_a_plain_interval_still_reads(tmp_path, numbers, shown):
    claim = dataclasses.replace(CLAIM, **dict(zip(("effect", "ci_low", "ci_high"), numbers, strict=True)))
    assert page(tmp_path, [], [study(claim)]).all("summary")[0].text.endswith(f"{shown} log ratio")


def test_a_study_ranks_as_its_first_experiment_and_collapses_them(tmp_path):
    sections = [
        publish(tmp_path, name, made_up.teacher_student(title=name), size=(2000, 100))
        for name in ("first", "paper-a", "last", "paper-b/partial")
    ]
    document = page(tmp_path, sections, [study(CLAIM, experiments=["paper-a", "paper-b"])])
    assert [article.all("h2")[0].text for article in document.all("article")] == [
        "first",
        "The paper",
        "last",
    ]
    collapsed = document.all("details", "experiment")
    assert [element.all("h4")[0].text for element in collapsed] == ["paper-a", "paper-b/partial"]
    assert all("open" not in element.attrs and "More data helps." in element.text for element in collapsed)
    embedded = [base64.b64decode(image.attrs["src"].partition(",")[2]) for image in document.all("img")]
    assert [Image.open(io.BytesIO(data)).width for data in embedded] == [LARGE, SMALL, SMALL, LARGE]


def test_a_partial_cube_is_marked_among_the_findings(tmp_path):
    cube = made_up.with_status(made_up.teacher_student(M=[0, 400]), Status.NOT_COMPUTED, trial=[5, 6, 7])
    section = publish(tmp_path, "demo/partial", cube)
    assert "Partial. 10 of 16 trials are computed" in page(tmp_path, [section]).all("article")[0].text
    in_study = page(tmp_path, [section], [study(CLAIM, experiments=["demo"])])
    assert "Not finished: demo/partial" in in_study.all("article")[0].text
    assert "Partial" not in page(tmp_path, [publish(tmp_path, "whole")]).text


def test_a_large_summary_is_cut_to_its_headline_and_says_so(tmp_path):
    cube = made_up.teacher_student(M=list(range(50)), lam=[0.1234561, 0.1234562])
    document = page(tmp_path, [publish(tmp_path, cube=cube)])
    header, *rows = cells(document.all("table")[0])
    assert header[:5] == ["M", "lam", "error mean", "error ci low", "error ci high"]
    assert "trials diverged" in header
    assert len(rows) == MOST_ROWS
    assert [row[1] for row in rows[:2]] == ["0.1234561", "0.1234562"]
    assert rows[0][2] == f"{cube['error'].mean('trial').values.flat[0]:.4g}"
    assert f"{MOST_ROWS} of 100 rows" in document.text


def test_any_other_table_is_shown(tmp_path):
    section = publish(tmp_path)
    table = pd.DataFrame({"class": ["=a", "NA"], "gain": [1 / 3, math.nan], "count": [12345678, 2]})
    write_csv(table, tmp_path / "demo/novel.csv")
    write_csv(pd.DataFrame([range(99)]), tmp_path / "demo/wide.csv")
    _, novel, wide = page(tmp_path, [section]).all("table")
    assert cells(novel) == [["class", "gain", "count"], ["=a", "0.3333", "12345678"], ["NA", "–", "2"]]
    assert len(cells(wide)[0]) == MOST_COLUMNS


def test_config_and_provenance_are_the_cubes(tmp_path):
    recorded = {"versions": {"numpy": "2.1"}, "code_keys": {"train": "abc"}, "inputs": {"a.csv": "def"}}
    cube = made_up.teacher_student().assign_attrs({key: json.dumps(value) for key, value in recorded.items()})
    document = page(tmp_path, [publish(tmp_path, cube=cube)])
    assert yaml.safe_load(document.all("pre")[0].raw) == json.loads(cube.attrs["config"])
    shown = {entry.text for entry in document.all("dd")}
    assert shown >= {"cpu", "reference", "numpy: 2.1", "train: abc", "a.csv: def", "1"}


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe"])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("summary.csv", "demo/summary.csv is missing or unreadable"),
        ("figures/error.png", "demo/figures/error.png is missing or unreadable"),
        ("figures/captions.json", "error (its caption is missing)"),
    ],
)
def test_a_missing_or_damaged_file_is_named(tmp_path, file, message, content):
    section = publish(tmp_path)
    (tmp_path / "demo" / file).unlink()
    if content is not None:
        (tmp_path / "demo" / file).write_bytes(content)
    assert message in page(tmp_path, [section]).text


def test_empty_results_say_so(tmp_path):
    assert "no results yet" in page(tmp_path, []).text
    bare = PublishedCube("demo", made_up.classification(), Narrative())
    assert "no figures in demo/figures" in page(tmp_path, [bare]).text
