rule generate:
    """Each trial's teacher and random streams, or its split of the data."""
    input:
        RUN.inputs,
    output:
        RECEIPT,
    log:
        LOG,
    wildcard_constraints:
        job=r"generate-[\w-]+",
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
