GENERATE = RUN.rule("generate")


rule generate:
    """Each trial's teacher and random streams, or its split of the data and an encoder's vectors."""
    input:
        GENERATE.inputs,
    output:
        RUN.work / "generate-{name}.done",
    log:
        RUN.logs / "generate-{name}.log",
    wildcard_constraints:
        name=GENERATE.due,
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
        command=GENERATE.command,
    shell:
        "{params.command} > {log:q} 2>&1"
