TRAIN = RUN.rule("train")


rule train:
    """Iterative self-training on a shard of cells and trials."""
    input:
        TRAIN.inputs,
    output:
        RUN.work / "train-{name}.done",
    log:
        RUN.logs / "train-{name}.log",
    wildcard_constraints:
        name=TRAIN.due,
    conda:
        "../../envs/selftrain.yaml"
    priority: TRAIN.priority
    threads: TRAIN.threads
    resources:
        mem_mb=TRAIN.mem_mb,
        runtime=TRAIN.runtime,
        gpu=TRAIN.gpu,
        **TRAIN.placement,
    params:
        command=TRAIN.command,
    shell:
        "{params.command} > {log:q} 2>&1"
