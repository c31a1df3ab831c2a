REPORT = RUN.rule("report")


rule report:
    """The claims ledger and report.html, from every published cube."""
    input:
        REPORT.inputs,
    output:
        update("results/{name}.html"),
    log:
        RUN.logs / "report-{name}.log",
    wildcard_constraints:
        name=REPORT.due,
    conda:
        "../../envs/selftrain.yaml"
    priority: REPORT.priority
    threads: 1
    resources:
        mem_mb=REPORT.mem_mb,
        runtime=REPORT.runtime,
        **REPORT.placement,
    params:
        command=REPORT.command,
    shell:
        "{params.command} > {log:q} 2>&1"
