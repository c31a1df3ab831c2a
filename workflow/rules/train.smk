TRAIN = PlannedRule(RUN, "train")


rule train:
    """Iterative self-training on a shard of cells and trials. Its parts go to results/store/train/."""
    input:
        initialized=TRAIN.by_content(TRAIN.earlier_stages),
    output:
        flag="results/.work/{run}/train-{shard}.done",
    log:
        "results/logs/{run}/train-{shard}.log",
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
        python=TRAIN.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs train {output.flag:q} > {log:q} 2>&1"
