# A SLURM cluster with GPUs. Only the jobs that use a GPU ask for one. See docs/guide/clusters.md.
executor: slurm
jobs: 100          # queued or running at a time
resources:
  gpu: 8           # GPU jobs at a time; this also tells `device: auto` that there are GPUs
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
#   gpu_partition: gpu        # for GPU jobs, in place of slurm_partition
#   gpu_account: mylab-gpu    # for GPU jobs, in place of slurm_account
#   gpu_model: a100
