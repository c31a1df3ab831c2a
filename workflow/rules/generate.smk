GENERATE = PlannedRule(RUN, "generate")


rule generate:
    """The data of a shard of trials. Its parts go to results/store/generate/."""
    output:
        flag="results/.work/{run}/generate-{shard}.done",
    log:
        "results/logs/{run}/generate-{shard}.log",
    conda:
        "../../envs/selftrain.yaml"
    priority: GENERATE.priority
    threads: GENERATE.threads
    resources:
        mem_mb=GENERATE.mem_mb,
        runtime=GENERATE.runtime,
        gpu=GENERATE.gpu,
        **GENERATE.placement,
    params:
        python=GENERATE.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs generate {output.flag:q} > {log:q} 2>&1"
