FIGURE = PlannedRule(RUN, "figure")


rule figure:
    """An entry of the config's `figures`, from its experiments' cubes."""
    input:
        cubes=FIGURE.by_content(FIGURE.cubes),
    output:
        pdf=update(report("results/_figures/{figure}.pdf", category="Figures")),
    log:
        f"results/logs/{RUN.name}/figure-{{figure}}.log",
    wildcard_constraints:
        figure=FIGURE.names,
    conda:
        "../../envs/selftrain.yaml"
    priority: FIGURE.priority
    resources:
        mem_mb=FIGURE.mem_mb,
        runtime=FIGURE.runtime,
        **FIGURE.placement,
    params:
        python=FIGURE.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs figure {output.pdf:q} > {log:q} 2>&1"
