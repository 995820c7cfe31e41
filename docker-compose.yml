services:
  avowal:
    build: .
    image: avowal
    pull_policy: build
    ports:
      # Set AVOWAL_API_KEY before you publish this on any other address.
      - "127.0.0.1:8000:8000"
    environment:
      - AVOWAL_API_KEY
    restart: unless-stopped
    # Time to answer the requests already admitted.
    stop_grace_period: 3m
