def test_snakemake_finds_nothing_to_lint(project):
    assert "good condition" in project.write().snakemake("--lint").text
