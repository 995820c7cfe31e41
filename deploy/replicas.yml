# REPLICAS=4 docker compose -f docker-compose.yml -f deploy/replicas.yml up
services:
  avowal:
    ports: !reset []
    deploy:
      replicas: ${REPLICAS:-2}
  proxy:
    # 1.27.3 or later, for `resolve`.
    image: nginx:1.28-alpine
    user: nginx
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    ports:
      - "127.0.0.1:8000:8000"
    depends_on:
      avowal:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 3m
