PLOT = RUN.rule("plot")


rule plot:
    """An experiment's summary and figures, from its cube alone."""
    input:
        PLOT.inputs,
    output:
        update("results/{name}/summary.csv"),
    log:
        RUN.logs / "plot-{name}.log",
    wildcard_constraints:
        name=PLOT.due,
    conda:
        "../../envs/selftrain.yaml"
    priority: PLOT.priority
    threads: 1
    resources:
        mem_mb=PLOT.mem_mb,
        runtime=PLOT.runtime,
        **PLOT.placement,
    params:
        command=PLOT.command,
    shell:
        "{params.command} > {log:q} 2>&1"
