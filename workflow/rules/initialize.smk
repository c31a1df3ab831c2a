INITIALIZE = PlannedRule(RUN, "initialize")


rule initialize:
    """The starting weights, or the labeled-only model, of a shard of trials. Its parts go to results/store/initialize/."""
    input:
        generated=INITIALIZE.by_content(INITIALIZE.earlier_stages),
    output:
        flag="results/.work/{run}/initialize-{shard}.done",
    log:
        "results/logs/{run}/initialize-{shard}.log",
    conda:
        "../../envs/selftrain.yaml"
    priority: INITIALIZE.priority
    threads: INITIALIZE.threads
    resources:
        mem_mb=INITIALIZE.mem_mb,
        runtime=INITIALIZE.runtime,
        gpu=INITIALIZE.gpu,
        **INITIALIZE.placement,
    params:
        python=INITIALIZE.python,
    shell:
        "{params.python} -m selftrain.pipeline.jobs initialize {output.flag:q} > {log:q} 2>&1"
