FROM docker.io/library/debian:bookworm-slim
WORKDIR /app
COPY poem.txt .
