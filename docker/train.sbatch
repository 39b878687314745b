#!/bin/bash
# Usage: sbatch docker/train.sbatch --model sae
#SBATCH --job-name=zoo
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=6
#SBATCH --time=24:00:00
# SIGTERM comes five minutes before the limit, and the run then writes a checkpoint.
#SBATCH --signal=TERM@300
set -euo pipefail

# Both folders must be on a file system that all nodes share. Submit again with the same RUN to continue.
run=${RUN:-runs/$SLURM_JOB_NAME-$SLURM_JOB_ID}
cache=${CACHE:-$PWD/cache}
mkdir -p "$cache"
place=(--run_dir "$run")
[ -f "$run/config.yaml" ] && place=(--resume "$run")

srun apptainer exec --nv --bind "$cache:/cache" "${IMAGE:-zoo.sif}" \
  zoo fit "${place[@]}" --trainer.num_nodes "$SLURM_JOB_NUM_NODES" --trainer.devices "$SLURM_NTASKS_PER_NODE" "$@"
