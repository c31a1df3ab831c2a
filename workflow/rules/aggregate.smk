AGGREGATE = PlannedRule(RUN, "aggregate")


rule aggregate:
    """An experiment's parts, gathered into its NetCDF cube."""
    input:
        parts=AGGREGATE.by_content(AGGREGATE.stored_parts),
        trained=AGGREGATE.by_content(AGGREGATE.earlier_stages),
    output:
        cube=update("results/{experiment}/cube.nc"),
    log:
        f"results/logs/{RUN.name}/aggregate-{{experiment}}.log",
    wildcard_constraints:
        experiment=AGGREGATE.names,
    conda:
        "../../envs/selftrain.yaml"
    priority: AGGREGATE.priority
    resources:
        mem_mb=AGGREGATE.mem_mb,
        runtime=AGGREGATE.runtime,
        **AGGREGATE.placement,
    params:
        python=AGGREGATE.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs aggregate {output.cube:q} > {log:q} 2>&1"
