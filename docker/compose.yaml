name: zoo

x-common: &common
  init: true
  # Loader processes pass batches through shared memory.
  shm_size: 2gb
  # Time to write a checkpoint after a stop.
  stop_grace_period: 2m
  environment: [WANDB_API_KEY, HF_TOKEN]
  volumes:
    - cache:/cache
    - runs:/app/runs
    - ${DOCS:-../examples/notes}:/app/docs:ro

x-cpu: &cpu
  <<: *common
  image: zoo:cpu
  pull_policy: build
  build: {context: .., dockerfile: docker/Dockerfile, args: {TORCH: cpu}}

services:
  cpu:
    <<: *cpu
    profiles: [tools]
  cuda:
    <<: *common
    profiles: [tools]
    image: zoo:cuda
    pull_policy: build
    build: {context: .., dockerfile: docker/Dockerfile}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
  serve:
    <<: *cpu
    command: [serve, --model, "${MODEL:-sae-small}", --docs, docs, --host, 0.0.0.0, --hostname, localhost]
    # The server has no login, so the port is published on the host's loopback only.
    ports: ["127.0.0.1:7860:7860"]

volumes:
  cache:
  runs:
