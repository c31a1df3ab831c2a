PLOT = PlannedRule(RUN, "plot")


rule plot:
    """An experiment's summary and figures, from its cube alone."""
    input:
        cube=PLOT.by_content("results/{experiment}/cube.nc"),
    output:
        summary=update(report("results/{experiment}/summary.csv", category="{experiment}")),
        figures=update(
            report(
                directory("results/{experiment}/figures"),
                patterns=["{figure}.png"],
                category="{experiment}",
            )
        ),
    log:
        f"results/logs/{RUN.name}/plot-{{experiment}}.log",
    wildcard_constraints:
        experiment=PLOT.names,
    conda:
        "../../envs/selftrain.yaml"
    priority: PLOT.priority
    resources:
        mem_mb=PLOT.mem_mb,
        runtime=PLOT.runtime,
        **PLOT.placement,
    params:
        python=PLOT.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs plot {input.cube:q} > {log:q} 2>&1"
