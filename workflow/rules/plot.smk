rule plot:
    """An experiment's summary and figures, from its cube alone."""
    input:
        RUN.inputs,
    output:
        RECEIPT,
    log:
        LOG,
    wildcard_constraints:
        job=r"plot-[\w-]+",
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
