from pathlib import Path

import matplotlib

from selftrain.plots import fonts, labels
from selftrain.plots.style import styled

SCRIPT_A = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # which STIX has, and DejaVu Sans lacks


def test_an_installed_font_draws_what_ours_lacks_and_a_note_names_the_rest(monkeypatch, tmp_path):
    (tmp_path / "broken.ttf").write_text("no font")
    installed = [tmp_path / "broken.ttf", Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf")]
    monkeypatch.setattr(fonts, "findSystemFonts", lambda: list(map(str, installed)))
    with styled():
        assert fonts.provide_for("Köln, кот") == []
        (note,) = fonts.provide_for(f"{SCRIPT_A} 猫")
        assert "missing for 猫" in note and "Noto Sans CJK" in note
        assert labels.literal(f"{SCRIPT_A} 猫") == f"{SCRIPT_A} <732B>"
    with styled():
        assert labels.literal(SCRIPT_A) == "<1D49C>"
