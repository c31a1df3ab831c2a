TABULATE = PlannedRule(RUN, "tabulate")


rule tabulate:
    """An entry of the config's `tables`, from its experiments' cubes."""
    input:
        cubes=TABULATE.by_content(TABULATE.cubes),
    output:
        tex=update(report("results/_tables/{table}.tex", category="Tables")),
    log:
        f"results/logs/{RUN.name}/tabulate-{{table}}.log",
    wildcard_constraints:
        table=TABULATE.names,
    conda:
        "../../envs/selftrain.yaml"
    priority: TABULATE.priority
    resources:
        mem_mb=TABULATE.mem_mb,
        runtime=TABULATE.runtime,
        **TABULATE.placement,
    params:
        python=TABULATE.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs tabulate {output.tex:q} > {log:q} 2>&1"
