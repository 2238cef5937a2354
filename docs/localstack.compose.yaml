# docker compose -f docs/localstack.compose.yaml up --wait
services:
  localstack:
    image: ${LOCALSTACK_IMAGE:-localstack/localstack}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:-}
      # The functions are arm64, but hold only JavaScript, so any machine can run them.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
    volumes:
      # Each Lambda environment is a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
