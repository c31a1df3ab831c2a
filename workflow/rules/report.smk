rule report:
    """The claims ledger and report.html, from every published cube."""
    input:
        RUN.inputs,
    output:
        RECEIPT,
    log:
        LOG,
    wildcard_constraints:
        job=r"report-[\w-]+",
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
