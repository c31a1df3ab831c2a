rule aggregate:
    """An experiment's parts, gathered into its NetCDF cube."""
    input:
        RUN.inputs,
    output:
        RECEIPT,
    log:
        LOG,
    wildcard_constraints:
        job=r"aggregate-[\w-]+",
    conda:
        "../../envs/selftrain.yaml"
    threads: 1
    resources:
        mem_mb=RUN.mem_mb,
        runtime=RUN.runtime,
        **RUN.placement,
    params:
        command=RUN.command,
    shell:
        "{params.command} {output:q} > {log:q} 2>&1"
