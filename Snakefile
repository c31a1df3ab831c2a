"""selftrain: generate → initialize → train → aggregate → plot → report.

The planner compares the config with the store, and these rules run only what is missing. It judges
inputs `by_content`, and never by date. Outputs are `update`, since jobs replace them atomically.
There is no `configfile:` directive, because Snakemake would merge it into a `--configfile`.
"""

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# A checkout runs its own code, whatever is installed.
if Path(workflow.basedir, "scripts").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "scripts")))

from selftrain.pipeline.snakemake.rules import PlannedRule, targets
from selftrain.pipeline.snakemake.workflow import Run

RUN = Run(workflow)


# The name by which a cluster job finds its run's work lists.
envvars:
    "SELFTRAIN_RUN",


rule:
    # A Snakefile that includes this one is likely to have an `all` of its own.
    name:
        "all" if workflow.snakefile == workflow.main_snakefile else "selftrain"
    localrule: True
    input:
        targets(RUN),


include: "workflow/rules/generate.smk"
include: "workflow/rules/initialize.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/plot.smk"
include: "workflow/rules/figure.smk"
include: "workflow/rules/tabulate.smk"
include: "workflow/rules/report.smk"


onstart:
    RUN.start()


onsuccess:
    RUN.finish()


onerror:
    RUN.finish()
