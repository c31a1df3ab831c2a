REPORT = PlannedRule(RUN, "report")


rule report:
    """The claims ledger and report.html, from every published cube."""
    input:
        summaries=REPORT.by_content(
            expand("results/{name}/summary.csv", name=REPORT.experiments)
        ),
        figures=REPORT.by_content(
            expand("results/_figures/{name}.pdf", name=REPORT.figures)
        ),
        tables=REPORT.by_content(
            expand("results/_tables/{name}.tex", name=REPORT.tables)
        ),
    output:
        page=update(report("results/report.html", category="Report")),
    log:
        f"results/logs/{RUN.name}/report-report.log",
    conda:
        "../../envs/selftrain.yaml"
    priority: REPORT.priority
    resources:
        mem_mb=REPORT.mem_mb,
        runtime=REPORT.runtime,
        **REPORT.placement,
    params:
        python=REPORT.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs report {output.page:q} > {log:q} 2>&1"
