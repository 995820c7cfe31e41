# docker compose -f docker-compose.yml -f deploy/gpu.yml up
services:
  avowal:
    build:
      target: gpu
    image: avowal-gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
