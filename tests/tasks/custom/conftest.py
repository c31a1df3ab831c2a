import pytest


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Copies of the package take most of a small run's time, and jobs in this process need none.
    monkeypatch.setattr("selftrain.pipeline.jobs.worklists.write_files", lambda *_: None)
    monkeypatch.setattr("selftrain.pipeline.plan.source.Source.keep_zipped", lambda *_: None)
