rule train:
    """Iterative self-training on a shard of cells and trials."""
    input:
        RUN.inputs,
    output:
        RECEIPT,
    log:
        LOG,
    wildcard_constraints:
        job=r"train-[\w-]+",
    conda:
        "../../envs/selftrain.yaml"
    threads: RUN.threads
    resources:
        mem_mb=RUN.mem_mb,
        runtime=RUN.runtime,
        gpu=RUN.gpu,
        **RUN.placement,
    params:
        command=RUN.command,
    shell:
        "{params.command} {output:q} > {log:q} 2>&1"
