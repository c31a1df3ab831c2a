INITIALIZE = RUN.rule("initialize")


rule initialize:
    """The first model, from labeled rows alone."""
    input:
        INITIALIZE.inputs,
    output:
        RUN.work / "initialize-{name}.done",
    log:
        RUN.logs / "initialize-{name}.log",
    wildcard_constraints:
        name=INITIALIZE.due,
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
        command=INITIALIZE.command,
    shell:
        "{params.command} > {log:q} 2>&1"
