# All jobs on the CPU nodes of a SLURM cluster. See docs/guide/clusters.md.
executor: slurm
jobs: 100          # queued or running at a time
retries: 2         # each attempt asks for twice the memory and time of the one before
keep-going: true   # the other jobs' parts are worth having even if one job fails for good
latency-wait: 60   # seconds that a shared file system may take to show a new file
scheduler: greedy
# sacct needs the accounting database, which some clusters lack.
slurm-status-command: squeue

# Without these, jobs go to the default partition and account.
# default-resources:
#   slurm_partition: batch
#   slurm_account: mylab
