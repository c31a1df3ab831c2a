FIGURE = RUN.rule("figure")


rule figure:
    """An entry of the config's `figures`, from its experiments' cubes."""
    input:
        FIGURE.inputs,
    output:
        update("results/_figures/{name}.pdf"),
    log:
        RUN.logs / "figure-{name}.log",
    wildcard_constraints:
        name=FIGURE.due,
    conda:
        "../../envs/selftrain.yaml"
    priority: FIGURE.priority
    threads: 1
    resources:
        mem_mb=FIGURE.mem_mb,
        runtime=FIGURE.runtime,
        **FIGURE.placement,
    params:
        command=FIGURE.command,
    shell:
        "{params.command} > {log:q} 2>&1"
