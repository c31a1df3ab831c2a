AGGREGATE = RUN.rule("aggregate")


rule aggregate:
    """An experiment's parts, gathered into its NetCDF cube."""
    input:
        AGGREGATE.inputs,
    output:
        update("results/{name}/cube.nc"),
    log:
        RUN.logs / "aggregate-{name}.log",
    wildcard_constraints:
        name=AGGREGATE.due,
    conda:
        "../../envs/selftrain.yaml"
    priority: AGGREGATE.priority
    threads: 1
    resources:
        mem_mb=AGGREGATE.mem_mb,
        runtime=AGGREGATE.runtime,
        **AGGREGATE.placement,
    params:
        command=AGGREGATE.command,
    shell:
        "{params.command} > {log:q} 2>&1"
